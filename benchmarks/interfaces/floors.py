"""The floors, each measured on the project that it is set beside."""

import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path

import great_expectations as gx
import numpy as np
import polars as pl
from mlflow import MlflowClient

from benchmarks.interfaces import bare
from benchmarks.interfaces.cases import REPEATS, Floor, median_time, timed
from benchmarks.interfaces.site import BATCH, ROOT, SLATE, Site
from benchmarks.service.client import started
from recfunnel.api.opening import open_registry
from recfunnel.components.columns import ITEM
from recfunnel.components.config import load_config
from recfunnel.serving import packaging
from recfunnel.serving.lineup import NAME

_CHUNK = 100

LIBRARIES = {
    "Typer": "typer, rich.console",
    "Polars": "polars, pydantic",
    "GX": "great_expectations",
    "MLflow": "mlflow.store.tracking.sqlalchemy_store, mlflow.store.model_registry.sqlalchemy_store",
    "torch": "torch, faiss, numba",
    "BentoML": "bentoml, fastapi, uvicorn",
    "Prefect": "prefect.flow_engine",
    "its server": "prefect.server.api.server",
}


@cache
def imports(*libraries: str) -> Floor:
    """A new process that imports them with the collector off, and leaves without cleaning up."""
    program = f"import gc, os; gc.disable(); import {', '.join(LIBRARIES[name] for name in libraries)}; os._exit(0)"
    measure = cache(lambda: timed(subprocess.check_call, [sys.executable, "-c", program]))
    return Floor(f"import {', '.join(libraries)}", lambda _: measure())


def files_of(folder: Path) -> dict[str, Path]:
    config = load_config(folder / "recfunnel.toml")
    sources = {"events": config.events, "users": config.users, "items": config.items}
    return {name: folder / source.path for name, source in sources.items() if source}


@Floor.named("read the files")
def read_files(site: Site) -> float:
    return sum(timed(_read, path) for path in files_of(site.folder).values())


@Floor.named("one GX suite")
def one_suite(site: Site) -> float:
    """That no column of the events has an empty cell."""
    events = _read(files_of(site.folder)["events"])

    def check() -> None:
        rules = [gx.expectations.ExpectColumnValuesToNotBeNull(column=name) for name in events.columns]
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = {"globally": False}
        batch = context.data_sources.pandas_default.read_dataframe(events.to_pandas())
        batch.validate(gx.ExpectationSuite("floor", rules))

    return min(timed(check), timed(check))


def _read(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path)


@Floor.named("read the bundle")
def read_bundle(site: Site) -> float:
    registry = open_registry(site.config)
    files = [path for path in registry.bundle_folder(registry.get()).rglob("*") if path.is_file()]
    return sum(timed(path.read_bytes) for path in files)


@Floor.named("ask MLflow")
def ask_mlflow(site: Site) -> float:
    """For the versions and the aliases, with a new client."""
    uri = open_registry(site.config).client.tracking_uri

    def ask(_: int) -> None:
        client = MlflowClient(uri, uri)
        client.search_model_versions(f"name = '{NAME}'")
        client.get_registered_model(NAME)

    return median_time(ask, range(10))


@Floor.named("empty endpoint")
def empty_endpoint(site: Site) -> float:
    command = [*packaging.BENTOML, "serve", "benchmarks.service.empty:Empty"]
    with started(command, ROOT, BENTOML_HOME=str(site.folder / "empty")) as empty:
        return float(np.median(empty.milliseconds("/recommend", [{"user_id": "u"}] * 3 * REPEATS))) / 1000


@cache
def insert(rows: int) -> Floor:
    """One SQLite transaction that is on disk when it returns, into a table with one index."""

    @Floor.named(f"insert {rows} row{'s' * (rows > 1)}")
    def measure(site: Site) -> float:
        with closing(sqlite3.connect(site.folder / f"floor-{rows}.db")) as database:
            database.executescript(
                "PRAGMA journal_mode=WAL; CREATE TABLE log (user, item); CREATE INDEX i ON log (user)"
            )

            def write(pairs: list[tuple[str, str]]) -> None:
                with database:
                    database.executemany("INSERT INTO log VALUES (?, ?)", pairs)

            batches = [list(zip(site.users(rows), site.items(rows), strict=True)) for _ in range(REPEATS)]
            return median_time(write, batches)

    return measure


@Floor.named("scan the ids")
def scan_ids(site: Site) -> float:
    ids = site.funnel.bundle.catalog.table[ITEM]
    return median_time(lambda text: ids.str.contains(text, literal=True), site.items(10))


def allowed(seconds: float) -> Floor:
    return Floor(f"the {seconds} s allowed", lambda _: seconds)


class Stage:
    """The floor of one request, and that of a file of them."""

    def __init__(self, name: str, *makers: Callable[[Site], Callable[[int], None]]) -> None:
        def seconds(site: Site, requests: int, repeats: int) -> float:
            return sum(median_time(make(site), [requests] * repeats) for make in makers)

        self.one = Floor.named(name)(lambda site: seconds(site, 1, REPEATS))
        self.batch = Floor.named(f"{name} in batch")(lambda site: seconds(site, _CHUNK, 3) * BATCH / _CHUNK)


def _items(site: Site) -> int:
    return len(site.funnel.bundle.catalog)


search = Stage("exact search", lambda site: bare.Search(_items(site), 20))
search_users = Stage("exact search of users", lambda site: bare.Search(len(site.funnel.bundle.snapshot.users), 20))
pre_rank = Stage("bare pre-rank", lambda site: bare.PreRank(_items(site), SLATE))
rank = Stage("bare rank", lambda site: bare.Rank(_items(site), SLATE))
funnel = Stage(
    "bare funnel",
    lambda site: bare.Search(_items(site), site.funnel.bundle.config.serving.recall_candidates),
    lambda site: bare.PreRank(_items(site), site.funnel.bundle.config.serving.recall_candidates),
    lambda site: bare.Rank(_items(site), site.funnel.bundle.config.serving.prerank_candidates),
)

check_files = read_files + one_suite

VISITS = 300
visit = funnel.one + insert(1) + 2 * empty_endpoint
"""Of a simulated shopper: a list, and the report of what they did."""
