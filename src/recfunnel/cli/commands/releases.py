"""Which version is live."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import Option, Typer

from recfunnel.api import releases
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli import display
from recfunnel.cli.console import stdout
from recfunnel.cli.options import AsJson, ConfigPath

if TYPE_CHECKING:
    from recfunnel.flows.gates.decisions import Decision
    from recfunnel.flows.gates.status import ExperimentStatus, Status

app = Typer()

_LATEST = 10


@app.command()
def status(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show what is live, why, and what the experiment waits for."""
    state = releases.status(config)
    if as_json:
        print(state.model_dump_json(indent=2))
    else:
        show_status(state)


@app.command()
def gate(
    at: Annotated[str | None, Option(help="Epoch seconds or ISO 8601.", show_default="now")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Take one look at the running experiment, and act on it."""
    decisions = releases.gate(config, at=at)
    show_decisions(decisions)
    if experiment := releases.status(config).experiment:
        show_experiment(experiment)
    elif not decisions:
        stdout.print("No experiment is running.")


@app.command()
def promote(version: int, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Make a version the champion, and resume automatic promotion."""
    decisions = releases.promote(version, config)
    show_decisions(decisions)
    if not decisions:
        stdout.print(f"Version {version} is the champion already. Automatic promotion is on.")


@app.command()
def rollback(
    challenger: Annotated[bool, Option("--challenger", help="Withdraw the challenger, and keep the champion.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Restore the previous champion, and pause automatic promotion."""
    show_decisions(releases.rollback(config, challenger=challenger))
    _show_notes(releases.status(config))


def show_decisions(decisions: Sequence[Decision]) -> None:
    for decision in decisions:
        stdout.print(str(decision), style="green" if decision.decision == "promoted" else None)


def show_status(state: Status) -> None:
    if not state.versions:
        stdout.print("There is no model yet. Run `recfunnel train`.")
        return
    _show_facts(
        {
            "Champion": state.champion or "none",
            "Bento": state.bento,
            "Waiting": state.waiting,
            "Versions": ", ".join(map(str, state.versions[-_LATEST:])),
            "Live events": None if state.live_events is None else f"{state.live_events:,}",
        }
    )
    if state.experiment:
        stdout.print()
        show_experiment(state.experiment)
    decisions = display.table("when (UTC)", "version", "decision", "reason")
    for each in state.decisions[-_LATEST:]:
        decisions.add_row(_when(each.at), str(each.version), each.decision, each.reason)
    stdout.print(decisions)
    _show_notes(state)


def show_experiment(experiment: ExperimentStatus) -> None:
    road = "a harm check" if experiment.routine else "an experiment"
    facts: dict[str, object] = {
        "Challenger": f"{experiment.challenger}, in {road} on {experiment.enrolment:.0%} of users"
    }
    if (look := experiment.look) and experiment.looked_at is not None:
        facts["Last look"] = f"{_when(experiment.looked_at)} UTC, after {look.days:.1f} days"
        for arm, name in enumerate(("champion", "challenger")):
            counts = f"{look.users[arm]:,} users, {look.clicks[arm]:,} clicks, {look.impressions[arm]:,} impressions"
            facts[f"  {name}"] = counts
        facts["Click rate"] = look.interval and f"{look.interval} against the champion's"
    _show_facts(facts | {"Waits for": experiment.waiting_for})


def _show_facts(facts: dict[str, object]) -> None:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(min_width=13)
    for name, value in facts.items():
        if value is not None:
            grid.add_row(name, str(value))
    stdout.print(grid)


def _show_notes(state: Status) -> None:
    for note in state.notes:
        stdout.print(note, style="yellow")


def _when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
