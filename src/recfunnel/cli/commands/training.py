"""Making versions."""

from typing import Annotated

from typer import Exit, Option, Typer

from recfunnel.api import training
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli import console, outcomes
from recfunnel.cli.options import ConfigPath
from recfunnel.components.errors import UserError

app = Typer()


@app.command()
def train(
    accept_data: Annotated[bool, Option("--accept-data", help="Take changed data as the new baseline.")] = False,
    full: Annotated[bool, Option("--full", help="Start from random weights, not from the champion's.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Validate, train, register and package a version, and put it through the gates."""
    outcome = training.train(config, accept_data=accept_data, full=full)
    outcomes.show_outcome(outcome)
    if outcome.champion is None:
        raise UserError(f"There is no champion. `recfunnel promote {outcome.version}` overrules the checks.")
    outcomes.show_next_steps(outcome, config)


@app.command()
def tune(
    minutes: Annotated[float, Option(help="How long to search.")],
    trials: Annotated[int | None, Option(help="At most this many for each stage.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Search for better model settings, and write them to the config."""
    tuning = training.tune(config, minutes=minutes, trials=trials)
    outcomes.show_tuning(tuning, config)
    if tuning.interrupted:
        raise Exit(console.INTERRUPTED)
