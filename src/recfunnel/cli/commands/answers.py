"""Asking a version, in batch or over HTTP."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from recfunnel.api import answers
from recfunnel.api.opening import DEFAULT_CONFIG, open_registry
from recfunnel.cli.options import At, ConfigPath, ModelVersion, Out
from recfunnel.components.columns import ITEM, REQUEST, USER

if TYPE_CHECKING:
    import polars as pl

    from recfunnel.serving.bulk import Bulk, Tables

app = Typer()

ItemTable = Annotated[Path, Option(help="A table with item_id.")]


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
    _answer(users, [USER], out, config, version, lambda bulk, asked: bulk.recommend(asked, n, at))


@app.command()
def rank(
    slates: Annotated[Path, Option(help="A table with request_id, user_id, item_id and context columns.")],
    out: Out,
    at: At = None,
    version: ModelVersion = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Score given items: request_id, item_id, score."""
    _answer(slates, [REQUEST, USER, ITEM], out, config, version, lambda bulk, asked: bulk.rank(asked, at))


@app.command()
def similar(
    items: ItemTable,
    out: Out,
    n: Annotated[int, Option("-n", min=1, help="Items for each item.")] = 20,
    version: ModelVersion = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write the items most like each: item_id, similar_item_id, rank, score."""
    from recfunnel.serving import batch

    _answer(items, [ITEM], out, config, version, lambda bulk, asked: bulk.by_item(batch.similar_items, asked, n))


@app.command()
def audience(
    items: ItemTable,
    out: Out,
    n: Annotated[int, Option("-n", min=1, help="Users for each item.")] = 20,
    version: ModelVersion = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write the users most likely to want each item: item_id, user_id, rank, score."""
    from recfunnel.serving import batch

    _answer(items, [ITEM], out, config, version, lambda bulk, asked: bulk.by_item(batch.audience, asked, n))


@app.command()
def serve(
    host: Annotated[str, Option(help="Other machines also need RECFUNNEL_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65_535)] = 3000,
    workers: Annotated[int, Option(min=1, max=256, help="Processes that answer. One for each core is most.")] = 1,
    split: Annotated[bool, Option("--split", help="Give recall, pre-rank and rank a process each.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Serve the live versions over HTTP, until Ctrl-C."""
    from recfunnel.cli.service import serve_command

    command, environment = serve_command(open_registry(config), host, port, workers, split)
    os.execve(command[0], command, environment)


def _answer(
    questions: Path,
    required: list[str],
    out: Path,
    config: Path,
    version: int | None,
    answer: Callable[[Bulk, pl.DataFrame], Tables],
) -> None:
    from recfunnel.cli.output import table_writer
    from recfunnel.components.data.reading import read_table, spelled

    asked = read_table(questions, required)  # First, so that a mistake in it costs no wait for the model.
    with table_writer(out) as write:
        bulk = answers.load_bulk(config, version)
        snapshot, context = bulk.bundle.snapshot, bulk.bundle.config.events.context
        known = [snapshot.users.table[USER], snapshot.items.table[ITEM]]
        with closing(answer(bulk, spelled(asked, context, known))) as tables:
            write(tables)
