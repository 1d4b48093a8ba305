"""Making versions."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option, Typer

from recfunnel.api import training
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli import console, display
from recfunnel.cli.console import stdout
from recfunnel.cli.options import ConfigPath
from recfunnel.components.errors import UserError

if TYPE_CHECKING:
    from recfunnel.flows.outcome import Outcome
    from recfunnel.flows.tuning.results import Tuning

app = Typer()


@app.command()
def train(
    accept_data: Annotated[bool, Option("--accept-data", help="Take changed data as the new baseline.")] = False,
    full: Annotated[bool, Option("--full", help="Start from random weights, not from the champion's.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Validate, train, register and package a version, and put it through the gates."""
    outcome = training.train(config, accept_data=accept_data, full=full)
    show_outcome(outcome)
    if outcome.champion is None:
        raise UserError(f"There is no champion. `recfunnel promote {outcome.version}` overrules the checks.")
    show_next_steps(outcome, config)


@app.command()
def tune(
    minutes: Annotated[float, Option(help="How long to search.")],
    trials: Annotated[int | None, Option(help="At most this many for each stage.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Search for better model settings, and write them to the config."""
    tuning = training.tune(config, minutes=minutes, trials=trials)
    show_tuning(tuning, config)
    if tuning.interrupted:
        raise typer.Exit(console.INTERRUPTED)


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
    recommend = f"recommend --users {shlex.quote(str(config.with_name('users.csv')))} --out top.csv"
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
