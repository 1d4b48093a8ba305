import sqlite3
from contextlib import closing
from importlib import metadata

import pytest

import recfunnel
from recfunnel.flows import upgrades
from recfunnel.flows.running import prefect_server, tether


def execute(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def add_a_column(database):
    execute(database, "ALTER TABLE runs ADD COLUMN added")


@pytest.fixture
def old_database(tmp_path):
    execute(tmp_path / "store.db", "CREATE TABLE runs AS SELECT 1 AS id")
    (tmp_path / "store.version").write_text("0.1")
    return tmp_path / "store.db"


def test_an_upgrade_backs_up_and_migrates_once(old_database):
    for _ in range(2):
        upgrades.prepare(old_database, "mlflow", add_a_column)
    assert execute(old_database, "SELECT * FROM runs") == [(1, None)]
    [backup] = old_database.parent.glob("*.backup.db")
    assert (backup.name, execute(backup, "SELECT * FROM runs")) == ("store-0.1.backup.db", [(1,)])


def test_an_interrupted_migration_changes_nothing_and_is_tried_again(old_database):
    def interrupted(database):
        add_a_column(database)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        upgrades.prepare(old_database, "mlflow", interrupted)
    assert execute(old_database, "SELECT * FROM runs") == [(1,)]
    upgrades.prepare(old_database, "mlflow", add_a_column)
    assert execute(old_database, "SELECT * FROM runs") == [(1, None)]


def test_a_first_training_notes_both_releases_and_needs_no_backup(trained_project):
    state = trained_project.folder / ".recfunnel"
    for library in ("mlflow", "prefect"):
        assert (state / library / f"{library}.version").read_text() == metadata.version(library)
    assert not list(state.glob("*/*.backup.db"))


def test_prefects_database_is_backed_up_before_a_new_release_opens_it(project_copy):
    home = project_copy.folder / ".recfunnel/prefect"
    (home / "prefect.version").write_text("3.0.0")
    tether.stop(prefect_server.start(home, home / "server.log").process)
    assert execute(home / "prefect-3.0.0.backup.db", "SELECT state_name FROM flow_run") == [("Completed",)]
    assert (home / "prefect.version").read_text() == metadata.version("prefect")


@pytest.mark.slow
def test_a_registry_with_mlflows_previous_schema_keeps_its_champion(project_copy):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    database = project_copy.folder / ".recfunnel/mlflow/mlflow.db"
    current = execute(database, "SELECT * FROM alembic_version")
    command.downgrade(_get_alembic_config(f"sqlite:///{database}"), "-1")
    database.with_suffix(".version").write_text("3.0.0")

    assert recfunnel.status(project_copy.config).champion == 1
    assert execute(database, "SELECT * FROM alembic_version") == current
    assert execute(database.with_name("mlflow-3.0.0.backup.db"), "SELECT * FROM alembic_version") != current
