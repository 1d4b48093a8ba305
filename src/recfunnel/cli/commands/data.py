"""The user's files."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Argument, Option, Typer

from recfunnel.api import data
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli.console import stdout
from recfunnel.cli.display import config_option
from recfunnel.cli.options import AsJson, ConfigPath

if TYPE_CHECKING:
    from recfunnel.validations.data import DataReport

app = Typer()

_SUMMARY = "{events:,} events, {clicks:,} clicks, {users:,} users and {items:,} items"


def _hint(text: str) -> Any:
    return Option(help=text, rich_help_panel="Where it cannot tell")


@app.command()
def init(
    events: Annotated[Path, Argument(help="The log: a file, or a glob in quotation marks.")],
    users: Annotated[Path | None, Option(help="A table with a row for each user.")] = None,
    items: Annotated[Path | None, Option(help="A table with a row for each item.")] = None,
    clicks: Annotated[Path | None, Option(help="The clicks, if the log holds only impressions.")] = None,
    user: Annotated[str | None, _hint("The log's user column.")] = None,
    item: Annotated[str | None, _hint("The log's item column.")] = None,
    time: Annotated[str | None, _hint("The log's time column, or none.")] = None,
    time_format: Annotated[str | None, _hint("Such as '%d/%m/%Y %H:%M'.")] = None,
    label: Annotated[str | None, _hint("A column, a condition such as 'rating >= 4', or none.")] = None,
    columns: Annotated[str | None, _hint("Names for a log with no header row, with commas between.")] = None,
    encoding: Annotated[str | None, _hint("Of the files that are not UTF-8, such as cp1252.")] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing config.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write a commented config from your files' columns."""
    data.init(
        events,
        users,
        items,
        config=config,
        clicks=clicks,
        user=user,
        item=item,
        time=time,
        time_format=time_format,
        label=label,
        columns=[name.strip() for name in columns.split(",")] if columns else (),
        encoding=encoding,
        force=force,
    )
    chosen = Text(config.read_text(encoding="utf-8"))
    chosen.highlight_regex(r"(?m)(^|  )# .*$", "dim")
    stdout.print(chosen)
    option = config_option(config)
    stdout.print(f"Wrote {config}. Check the choices above, then run: recfunnel train{option}", style="green")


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
        span = ", from {start} to {end}." if report.summary["start"] else "."
        stdout.print((_SUMMARY + span).format(**report.summary))
    for note in report.notes:
        stdout.print(note, style="yellow")
    if report.passed:
        stdout.print(f"All {len(report.checks)} checks passed.", style="green")
