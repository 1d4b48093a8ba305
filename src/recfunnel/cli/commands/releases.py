"""Which version is live."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from typer import Typer

from recfunnel.api import releases
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli import display
from recfunnel.cli.console import stdout
from recfunnel.cli.options import AsJson, ConfigPath

if TYPE_CHECKING:
    from recfunnel.flows.registry import Status

app = Typer()


@app.command()
def status(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show which version is the champion, and why."""
    state = releases.status(config)
    if as_json:
        print(state.model_dump_json(indent=2))
    else:
        show_status(state)


@app.command()
def promote(version: int, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Make a version the champion."""
    releases.promote(version, config)
    show_new_champion(version)


@app.command()
def rollback(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Restore the previous champion."""
    show_new_champion(releases.rollback(config))


def show_status(state: Status) -> None:
    if not state.versions:
        stdout.print("There is no model yet. Run `recfunnel train`.")
        return
    stdout.print(f"Champion  {state.champion or 'none'}")
    stdout.print(f"Bento     {state.bento or 'none'}")
    stdout.print(f"Versions  {', '.join(map(str, state.versions))}")
    decisions = display.table("when (UTC)", "version", "decision", "reason")
    for each in state.decisions:
        when = datetime.fromtimestamp(each.at, UTC)
        decisions.add_row(f"{when:%Y-%m-%d %H:%M}", str(each.version), each.decision, each.reason)
    stdout.print(decisions)


def show_new_champion(version: int) -> None:
    stdout.print(f"Version {version} is the champion. Restart `recfunnel serve` to serve it.")
