"""The report of a version."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from recfunnel.api import report as api
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli.console import stdout
from recfunnel.cli.options import ConfigPath, ModelVersion

app = Typer()

Page = Annotated[Path | None, Option(help="The HTML file to write.", show_default="report-v<version>.html")]


@app.command()
def report(config: ConfigPath = DEFAULT_CONFIG, version: ModelVersion = None, out: Page = None) -> None:
    """Write a version's report: one HTML page on its quality, funnel, data and verdict."""
    stdout.print(f"Wrote {api.report(config, version=version, out=out)}. Open it in a browser.")
