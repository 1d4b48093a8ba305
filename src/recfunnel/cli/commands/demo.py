"""The simulated shop."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

if TYPE_CHECKING:
    pass

app = Typer()


@app.command()
def demo(folder: Annotated[Path, Argument(help="Left as a usable project.")] = Path("demo")) -> None:
    """Train on a simulated shop, start the service and ask it for recommendations."""
    from recfunnel.cli.demo import run_demo

    run_demo(folder)
