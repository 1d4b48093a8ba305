"""Seeing what a version does, and why."""

from typer import Typer

app = Typer()
