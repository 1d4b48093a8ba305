import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import mlflow
import polars as pl
import psutil

from recfunnel.flows import mlflow_store, tracking
from tests.projects import eventually


def from_prefect(project, query):
    with closing(sqlite3.connect(project.folder / ".recfunnel/prefect/prefect.db")) as database:
        return database.execute(query).fetchall()


def add_events(project):
    """The last day's again, a day later."""
    path = project.folder / "events.csv"
    events = pl.read_csv(path)
    later = events.filter(pl.col("timestamp") > pl.col("timestamp").max() - 86_400).with_columns(
        pl.col("timestamp") + 86_400, pl.format("{}+", "request_id").alias("request_id")
    )
    pl.concat([events, later]).write_csv(path)


def add_version(registry):
    """The first version's bundle once more, with a run and files of its own."""
    with (
        mlflow_store.as_default(registry.project),
        mlflow.start_run(experiment_id=registry.experiment().experiment_id) as run,
        tempfile.TemporaryDirectory(dir=registry.project.state) as folder,
    ):
        shutil.copytree(registry.original_folder(registry.get(1)), Path(folder, "bundle"))
        tracking.register(registry, SimpleNamespace(folder=Path(folder)), run.info.run_id)
    return registry.find(run.info.run_id)


def survivors(processes):
    def living():
        return [process for process in processes if _is_alive(process)]

    with suppress(AssertionError):
        eventually(lambda: not living(), 60)
    return living()


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
