"""The user's files."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from typer import Typer

from recfunnel.api import data
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli.console import stdout
from recfunnel.cli.options import AsJson, ConfigPath

if TYPE_CHECKING:
    from recfunnel.validations.data import DataReport

app = Typer()

_SUMMARY = "{events:,} events, {clicks:,} clicks, {users:,} users and {items:,} items, from {start} to {end}."


@app.command()
def validate(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Check the data without training."""
    report = data.validate(config)
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
    else:
        show_data_report(report)
    report.raise_if_failed()


def show_data_report(report: DataReport) -> None:
    if report.summary["events"]:
        stdout.print(_SUMMARY.format(**report.summary))
    for note in report.notes:
        stdout.print(note, style="yellow")
    if report.passed:
        stdout.print(f"All {len(report.checks)} checks passed.", style="green")
