"""What the commands print for a person to read."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Column, Table

from recfunnel.api import DEFAULT_CONFIG
from recfunnel.cli.console import stdout

if TYPE_CHECKING:
    from recfunnel.flows.outcome import Outcome
    from recfunnel.flows.registry import Status
    from recfunnel.flows.tuning.results import Tuning
    from recfunnel.validations.data import DataReport

_SUMMARY = "{events:,} events, {clicks:,} clicks, {users:,} users and {items:,} items, from {start} to {end}."


def table(*text: str, numeric: Sequence[str] = ()) -> Table:
    numbers = (Column(name, justify="right", overflow="fold") for name in numeric)
    return Table(*(Column(name, overflow="fold") for name in text), *numbers, box=box.SIMPLE_HEAD)


def data_report(report: DataReport) -> None:
    if report.summary["events"]:
        stdout.print(_SUMMARY.format(**report.summary))
    for note in report.notes:
        stdout.print(note, style="yellow")
    if report.passed:
        stdout.print(f"All {len(report.checks)} checks passed.", style="green")


def outcome(result: Outcome) -> None:
    evaluation = result.evaluation
    _scores(f"Top lists for {evaluation.users:,} users, on the held-out end of the log", evaluation.lists)
    _scores("Ordering the items that were shown, on the same slice", evaluation.slates)
    if evaluation.kept:
        kept = ", ".join(f"{stage} {share:.1%}" for stage, share in evaluation.kept.items())
        stdout.print(f"Kept of the next stage's top: {kept}\n")
    if not result.is_new:
        stdout.print(f"Nothing has changed since version {result.version}, so there is no new version.")
    if result.version == result.champion:
        stdout.print(f"Version {result.version} is the champion. Its Bento is {result.bento}.", style="green")
    else:
        stdout.print(f"Version {result.version} is registered. The champion is still {result.champion}.")


def next_steps(result: Outcome, config: Path) -> None:
    recommend = f"recommend --users {shlex.quote(str(config.with_name('users.csv')))} --out top.csv"
    commands = ["serve", recommend]
    if result.version != result.champion:
        commands = [f"{recommend} --version {result.version}", f"promote {result.version}"]
    _suggest(commands, config)


def tuning(result: Tuning, config: Path) -> None:
    scores = table("model", numeric=["trials", "before", "after", "gain"])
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
    changes = table("setting", numeric=["was", "now"])
    for key, (was, now) in result.changes.items():
        changes.add_row(key, f"{was:g}", f"{now:g}")
    stdout.print(f"Written to {config}", style="bold")
    stdout.print(changes)
    _suggest(["train"], config)


def status(state: Status) -> None:
    if not state.versions:
        stdout.print("There is no model yet. Run `recfunnel train`.")
        return
    stdout.print(f"Champion  {state.champion or 'none'}")
    stdout.print(f"Bento     {state.bento or 'none'}")
    stdout.print(f"Versions  {', '.join(map(str, state.versions))}")
    decisions = table("when (UTC)", "version", "decision", "reason")
    for each in state.decisions:
        when = datetime.fromtimestamp(each.at, UTC)
        decisions.add_row(f"{when:%Y-%m-%d %H:%M}", str(each.version), each.decision, each.reason)
    stdout.print(decisions)


def new_champion(version: int) -> None:
    stdout.print(f"Version {version} is the champion. Restart `recfunnel serve` to serve it.")


def _suggest(commands: Sequence[str], config: Path) -> None:
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    stdout.print("\nNext:", style="bold")
    for command in commands:
        stdout.print(f"  recfunnel {command}{option}")


def _scores(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    if not rows:
        return
    metrics = list(dict.fromkeys(metric for figures in rows.values() for metric in figures))
    scores = table("", numeric=metrics)
    for name, figures in rows.items():
        cells = (f"{figures[metric]:.4f}" if metric in figures else "" for metric in metrics)
        scores.add_row(name, *cells, style="bold" if name == "funnel" else None)
    stdout.print(title, style="bold")
    stdout.print(scores)
