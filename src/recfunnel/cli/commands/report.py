"""The report of a version."""

from typer import Typer

app = Typer()
