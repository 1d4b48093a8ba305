"""The commands. Each imports only what it needs, so that `--help` answers at once."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from recfunnel import api
from recfunnel.api import DEFAULT_CONFIG
from recfunnel.cli import console, display
from recfunnel.components.columns import ITEM, REQUEST, USER

app = typer.Typer(
    help="Turn a click log into a served three-stage recommender.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ConfigPath = Annotated[Path, Option("--config", help="The project's config.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Out = Annotated[Path, Option(help="The file to write: .csv, .tsv, .jsonl or .parquet.")]
ModelVersion = Annotated[int | None, Option("--version", help="A version other than the champion.")]
At = Annotated[str | None, Option(help="Epoch seconds or ISO 8601.", show_default="the end of the log")]


@app.command()
def demo(folder: Annotated[Path, Argument(help="Left as a usable project.")] = Path("demo")) -> None:
    """Train on a simulated shop, start the service and ask it for recommendations."""
    from recfunnel.cli.demo import run_demo

    run_demo(folder)


@app.command()
def validate(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Check the data without training."""
    report = api.validate(config)
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
    else:
        display.data_report(report)
    report.raise_if_failed()


@app.command()
def train(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Validate, train, evaluate, register and package a version."""
    outcome = api.train(config)
    display.outcome(outcome)
    display.next_steps(outcome, config)


@app.command()
def tune(
    minutes: Annotated[float, Option(help="How long to search.")],
    trials: Annotated[int | None, Option(help="At most this many for each stage.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Search for better model settings, and write them to the config."""
    tuning = api.tune(config, minutes=minutes, trials=trials)
    display.tuning(tuning, config)
    if tuning.interrupted:
        raise typer.Exit(console.INTERRUPTED)


@app.command()
def recommend(
    users: Annotated[Path, Option(help="A table with user_id, and any context columns.")],
    out: Out,
    n: Annotated[int, Option("-n", min=1, help="Items for each user.")] = 20,
    at: At = None,
    version: ModelVersion = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write each user's top items: user_id, item_id, rank, score."""
    from recfunnel.cli.output import table_writer
    from recfunnel.components.data.reading import read_table
    from recfunnel.serving import batch

    asked = read_table(users, [USER], api.open_project(config).config.events.context)
    with table_writer(out) as write:
        write(batch.recommend(api.load(config, version), asked, n, at))


@app.command()
def rank(
    slates: Annotated[Path, Option(help="A table with request_id, user_id, item_id and context columns.")],
    out: Out,
    at: At = None,
    version: ModelVersion = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Score given items: request_id, item_id, score."""
    from recfunnel.cli.output import table_writer
    from recfunnel.components.data.reading import read_table
    from recfunnel.serving import batch

    asked = read_table(slates, [REQUEST, USER, ITEM], api.open_project(config).config.events.context)
    with table_writer(out) as write:
        write(batch.rank(api.load(config, version), asked, at))


@app.command()
def serve(
    host: Annotated[str, Option(help="Other machines also need RECFUNNEL_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65_535)] = 3000,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Serve the champion over HTTP, until Ctrl-C."""
    from recfunnel.cli.service import serve_command

    command, environment = serve_command(api.open_registry(config), host, port)
    os.execve(command[0], command, environment)


@app.command()
def status(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show which version is the champion, and why."""
    state = api.status(config)
    if as_json:
        print(state.model_dump_json(indent=2))
    else:
        display.status(state)


@app.command()
def promote(version: int, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Make a version the champion."""
    api.promote(version, config)
    display.new_champion(version)


@app.command()
def rollback(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Restore the previous champion."""
    display.new_champion(api.rollback(config))
