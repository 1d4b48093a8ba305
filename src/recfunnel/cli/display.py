"""What the commands share of their output."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Column, Table

from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli.console import stdout


def table(*text: str, numeric: Sequence[str] = ()) -> Table:
    numbers = (Column(name, justify="right", overflow="fold") for name in numeric)
    return Table(*(Column(name, overflow="fold") for name in text), *numbers, box=box.SIMPLE_HEAD)


def config_option(config: Path) -> str:
    """What a command for this project ends in."""
    return "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"


def suggest(commands: Sequence[str], config: Path) -> None:
    stdout.print("\nNext:", style="bold")
    for command in commands:
        stdout.print(f"  recfunnel {command}{config_option(config)}")
