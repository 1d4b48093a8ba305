"""Machines are folders here, and threads stand in for their processes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from recfunnel import UserError
from recfunnel.api.opening import open_project, open_registry
from recfunnel.flows import claims, mlflow_store
from recfunnel.flows.gates import overrides
from recfunnel.flows.gates.standing import Standing, turn
from tests.flows.helpers import add_version
from tests.projects import Workspace, eventually
from tests.servers import PASSWORD

END_THE_HOLDERS = "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'"


@pytest.fixture
def configs(project_copy, tmp_path, monkeypatch):
    """Of two more machines, which have the trained project's registry in common."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_store.tracking_uri(open_registry(project_copy.config).project))
    machines = [Workspace(tmp_path / name) for name in "ab"]
    for machine in machines:
        machine.folder.mkdir()
        machine.config.write_text(project_copy.config.read_text())
    return [machine.config for machine in machines]


@pytest.fixture
def shared_log(postgres, monkeypatch):
    monkeypatch.setenv("RECFUNNEL_LOG_URL", postgres.new_log_url())


def is_free(project, name):
    with project.lock(name).if_free() as free:
        return free


@pytest.mark.slow
@pytest.mark.usefixtures("shared_log")
def test_of_two_machines_that_promote_at_once_the_second_sees_what_the_first_did(configs, monkeypatch):
    registries = [open_registry(config) for config in configs]
    number = add_version(registries[0]).number
    both_have_read, verify = threading.Barrier(2), overrides.manifest.verify

    def linger(folder):
        with pytest.raises(threading.BrokenBarrierError):
            both_have_read.wait(1)
        verify(folder)

    monkeypatch.setattr(overrides.manifest, "verify", linger)
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(lambda registry: overrides.promote(registry, number), registries))
    assert sorted(map(len, made)) == [0, 1]
    assert [each.version for each in registries[1].decisions()] == [1, number]


@pytest.mark.slow
@pytest.mark.usefixtures("shared_log")
def test_a_turn_whose_lock_was_lost_changes_nothing(configs, postgres):
    ours, theirs = (open_registry(config) for config in configs)
    number = add_version(ours).number
    with turn(ours) as taken:
        postgres.execute(END_THE_HOLDERS)
        overrides.promote(theirs, number)
        with pytest.raises(UserError, match="promotion was lost"):
            taken.commit(paused="too late")
    assert (Standing.read(ours).champion, Standing.read(ours).paused) == (number, None)


@pytest.mark.slow
@pytest.mark.usefixtures("shared_log")
def test_a_lock_is_reentrant_and_is_retaken_only_while_no_one_else_has_it(configs, postgres, monkeypatch):
    ours, theirs = (open_project(config) for config in configs)
    with ours.lock("training") as lock:
        with ours.lock("training"):
            assert is_free(theirs, "refresh")
        assert not is_free(theirs, "training")
        postgres.execute(END_THE_HOLDERS)
        lock.confirm(retake=True)
        assert not is_free(theirs, "training")
        with monkeypatch.context() as another_project:
            another_project.setenv("RECFUNNEL_LOG_URL", postgres.new_log_url())
            assert is_free(theirs, "training")

        postgres.execute(END_THE_HOLDERS)
        with theirs.lock("training"):
            for retake in (True, False):
                with pytest.raises(UserError, match="was lost"):
                    lock.confirm(retake=retake)
    with ours.lock("training"):
        assert not is_free(theirs, "training")
    eventually(lambda: is_free(theirs, "training"))


def test_machines_that_share_a_registry_but_no_locks_are_refused(configs, tmp_path):
    ours, theirs = (open_registry(config) for config in configs)
    overrides.promote(ours, 1)
    with pytest.raises(UserError, match="run from elsewhere"):
        overrides.promote(theirs, 1)
    claims.require_shared_log(theirs)

    copy = Workspace(ours.project.root).copy_to(tmp_path / "copied")
    with pytest.raises(UserError, match="run from elsewhere"):
        overrides.promote(open_registry(copy.config), 1)
    overrides.promote(open_registry(ours.project.root.rename(tmp_path / "moved") / "recfunnel.toml"), 1)


@pytest.mark.slow
def test_once_the_log_is_shared_a_machine_that_was_not_told_neither_promotes_nor_serves(configs, postgres, monkeypatch):
    ours, theirs = (open_registry(config) for config in configs)
    claims.claim(ours)
    with monkeypatch.context() as told:
        told.setenv("RECFUNNEL_LOG_URL", postgres.new_log_url())
        with pytest.raises(UserError, match="run from elsewhere"):
            claims.claim(theirs)
        claims.claim(ours)
        claims.claim(theirs)
    for check in (claims.claim, claims.require_shared_log):
        with pytest.raises(UserError, match="RECFUNNEL_LOG_URL"):
            check(ours)


@pytest.mark.slow
@pytest.mark.usefixtures("shared_log")
def test_with_the_database_down_there_is_no_promotion_and_one_message(configs, postgres):
    registry = open_registry(configs[0])
    postgres.stop()
    try:
        with pytest.raises(UserError, match="Cannot reach PostgreSQL") as caught:
            overrides.promote(registry, 1)
    finally:
        postgres.start()
    assert PASSWORD not in str(caught.value)
