"""Asking a version, in batch or over HTTP."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from recfunnel.api import answers
from recfunnel.api.opening import DEFAULT_CONFIG, open_project, open_registry
from recfunnel.cli.options import At, ConfigPath, ModelVersion, Out
from recfunnel.components.columns import ITEM, REQUEST, USER

if TYPE_CHECKING:
    pass

app = Typer()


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

    asked = read_table(users, [USER], open_project(config).config.events.context)
    with table_writer(out) as write:
        write(batch.recommend(answers.load(config, version), asked, n, at))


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

    asked = read_table(slates, [REQUEST, USER, ITEM], open_project(config).config.events.context)
    with table_writer(out) as write:
        write(batch.rank(answers.load(config, version), asked, at))


@app.command()
def serve(
    host: Annotated[str, Option(help="Other machines also need RECFUNNEL_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65_535)] = 3000,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Serve the champion over HTTP, until Ctrl-C."""
    from recfunnel.cli.service import serve_command

    command, environment = serve_command(open_registry(config), host, port)
    os.execve(command[0], command, environment)
