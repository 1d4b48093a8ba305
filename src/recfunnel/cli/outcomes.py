"""What a training or a tuning found, for a terminal."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import open_project
from recfunnel.cli import display
from recfunnel.cli.console import stdout
from recfunnel.components.columns import USER

if TYPE_CHECKING:
    from recfunnel.flows.outcome import Outcome
    from recfunnel.flows.tuning.results import Tuning


def show_outcome(result: Outcome) -> None:
    evaluation = result.evaluation
    _scores(f"Top lists for {evaluation.users:,} users, on the held-out end of the log", evaluation.lists)
    _scores("Ordering the items that were shown, on the same slice", evaluation.slates)
    if evaluation.kept:
        kept = ", ".join(f"{stage} {share:.1%}" for stage, share in evaluation.kept.items())
        stdout.print(f"Kept of the next stage's top: {kept}\n")
    if not result.is_new:
        stdout.print(f"Nothing has changed since version {result.version}, so there is no new version.")
    is_champion = result.version == result.champion
    stdout.print(result.summary, style="green" if is_champion else None)
    if is_champion:
        stdout.print(f"Its Bento is {result.bento}.")


def show_next_steps(result: Outcome, config: Path) -> None:
    recommend = f"recommend --users {shlex.quote(_table_of_users(config))} --out top.csv"
    commands = ["serve", "up", recommend]
    if result.version != result.champion:
        commands = ["status", f"{recommend} --version {result.version}"]
    display.suggest(commands, config)


def show_tuning(result: Tuning, config: Path) -> None:
    scores = display.table("model", numeric=["trials", "before", "after", "gain"])
    for name, model in result.models.items():
        scores.add_row(name, str(model.trials), f"{model.before:.4f}", f"{model.after:.4f}", f"{model.gain:+.1%}")
    if result.models:
        stdout.print("Validation scores on the held-out end of the log; higher is better", style="bold")
        stdout.print(scores)
    if result.untuned and not result.interrupted:
        stdout.print(f"Too few --minutes to tune {' and '.join(result.untuned)}.", style="yellow")
    if not result.changes:
        stdout.print(f"No better settings were found. {config} is unchanged.")
        return
    changes = display.table("setting", numeric=["was", "now"])
    for key, (was, now) in result.changes.items():
        changes.add_row(key, f"{was:g}", f"{now:g}")
    stdout.print(f"Written to {config}", style="bold")
    stdout.print(changes)
    display.suggest(["train"], config)


def _table_of_users(config: Path) -> str:
    """The project's own, if `recommend` can read it as it is, or else a placeholder."""
    settings = open_project(config).config
    if (users := settings.users) and (users.key or settings.events.user) == USER:
        path = config.parent / users.path
        if path.is_file() and not (users.columns or users.encoding or users.sheet):
            return str(path)
    return "USERS.csv"


def _scores(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    if not rows:
        return
    metrics = list(dict.fromkeys(metric for figures in rows.values() for metric in figures))
    scores = display.table("", numeric=metrics)
    for name, figures in rows.items():
        cells = (f"{figures[metric]:.4f}" if metric in figures else "" for metric in metrics)
        scores.add_row(name, *cells, style="bold" if name == "funnel" else None)
    stdout.print(title, style="bold")
    stdout.print(scores)
