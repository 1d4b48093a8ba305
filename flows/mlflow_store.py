"""Where a project's MLflow runs and versions are kept."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import AbstractContextManager, closing
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from recfunnel.components import storage
from recfunnel.components.errors import Outage, UserError
from recfunnel.components.log.engines import postgres_url
from recfunnel.flows import environment, upgrades
from recfunnel.flows.locks import Lock
from recfunnel.flows.project import Project
from recfunnel.serving.lineup import NAME

MLFLOW = (sys.executable, "-P", "-m", "mlflow")

_POSTGRES = "postgresql"
_COLUMNS_WITH_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def tracking_uri(project: Project) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or _embedded_uri(project)
    return postgres_url(uri).render_as_string(hide_password=False) if uri.startswith(_POSTGRES) else uri


def is_embedded(project: Project) -> bool:
    return tracking_uri(project) == _embedded_uri(project)


def as_default(project: Project) -> AbstractContextManager[None]:
    """For MLflow's calls that cannot be given a store."""
    return environment.defaults(MLFLOW_TRACKING_URI=tracking_uri(project), MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false")


def connect(project: Project) -> MlflowClient:
    """A client of the project's store, which is created on first use. Two processes that created it would both fail."""
    uri = tracking_uri(project)
    storage.require_extra(project.config.storage.url)
    with (
        Lock(project.folder("locks") / "registry", uri if uri.startswith(_POSTGRES) else None),
        environment.defaults(MLFLOW_HTTP_REQUEST_MAX_RETRIES="3"),  # The default is minutes at a wrong address.
    ):
        if is_embedded(project):
            upgrades.prepare(_database(project), "mlflow", _migrate)
            if not _database(project).exists():
                _create(_database(project))
        try:
            client = MlflowClient(uri, uri)
            _place_artifacts(client, project)
        except (MlflowException, SQLAlchemyError) as error:
            raise Outage(f"Cannot open the MLflow store: {error}") from error
    return client


def _place_artifacts(client: MlflowClient, project: Project) -> None:
    """An experiment's place for them is fixed when it is made."""
    local, shared = (project.folder("mlflow") / "artifacts").as_uri(), project.config.storage.place("mlflow")
    experiment = client.get_experiment_by_name(NAME)
    place = experiment.artifact_location if experiment else ""
    if experiment and shared and place != shared and place.startswith(("file:", "/")):
        # Earlier runs and versions keep their files where they are.
        client.rename_experiment(experiment.experiment_id, f"{NAME} until {time.strftime('%Y-%m-%d %H:%M:%S')}")
        client.create_experiment(NAME, shared, experiment.tags)
    elif experiment is None:
        try:
            client.create_experiment(NAME, shared or (None if _is_a_server(project) else local))
        except MlflowException as error:  # Another machine may have been quicker.
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    elif is_embedded(project) and place != local and place.endswith("/mlflow/artifacts"):
        _relocate(_database(project), place, local)


def _is_a_server(project: Project) -> bool:
    return tracking_uri(project).startswith(("http", "databricks"))


def _embedded_uri(project: Project) -> str:
    return f"sqlite:///{_database(project)}"


def _database(project: Project) -> Path:
    return project.folder("mlflow") / "mlflow.db"


def _create(database: Path) -> None:
    """In memory, as each of hundreds of migrations would wait for the disk. It then appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=database.parent) as scratch:
        draft, memory = Path(scratch, database.name), f"file:{Path(scratch).name}?mode=memory&cache=shared"
        with closing(sqlite3.connect(memory, uri=True)) as made, closing(sqlite3.connect(draft)) as kept:
            MlflowClient(f"sqlite:///{memory}&uri=true").search_experiments()
            made.backup(kept)
        draft.rename(database)


def _migrate(database: Path) -> None:
    result = subprocess.run([*MLFLOW, "db", "upgrade", f"sqlite:///{database}"], capture_output=True, text=True)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise UserError(
            f"Cannot migrate the MLflow database, which is unchanged: {cause}\n"
            "If a later MLflow wrote it, install that release again."
        )


def _relocate(database: Path, old: str, new: str) -> None:
    """MLflow stores absolute paths and has no call to change them, but projects get moved and copied."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in _COLUMNS_WITH_PATHS.items():
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
