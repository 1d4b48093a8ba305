import shutil
import time

import pytest

import recfunnel
from recfunnel import UserError
from recfunnel.api.opening import open_registry


@pytest.fixture
def registry(project_copy):
    """Three versions of one model, of which the first is the champion."""
    registry = open_registry(project_copy.config)
    first = registry.get()
    [model] = registry.client.get_run(first.run_id).outputs.model_outputs
    for fingerprint in ("second", "third"):
        registry.add(model.model_id, first.run_id, fingerprint)
    return registry


def history(registry):
    return [(decision.version, decision.decision) for decision in registry.decisions()]


def test_only_the_first_version_is_promoted_unasked(registry):
    registry.promote_if_first(registry.get(2))
    assert registry.get().number == 1


def test_rollbacks_retrace_the_promotions(registry):
    registry.promote(3, "test")
    registry.promote(2, "test")
    assert [registry.roll_back("test"), registry.roll_back("test")] == [3, 1]
    with pytest.raises(UserError, match="no champion before version 1"):
        registry.roll_back("test")
    assert registry.get().number == 1
    assert history(registry)[1:] == [(3, "promoted"), (2, "promoted"), (2, "rolled_back"), (3, "rolled_back")]


def test_promoting_the_champion_is_no_decision(registry):
    registry.promote(1, "test")
    assert history(registry) == [(1, "promoted")]


def test_an_alias_moved_in_mlflow_is_followed_and_can_be_rolled_back(registry):
    registry.client.set_registered_model_alias("recfunnel", "champion", "3")
    assert registry.status().champion == 3
    assert registry.roll_back("test") == 1


def test_an_unknown_version_lists_the_known_ones(registry):
    with pytest.raises(UserError, match=r"no version 9\. The versions are 1, 2, 3"):
        registry.promote(9, "test")


def test_a_kill_while_the_store_is_created_does_no_harm(untrained_project):
    with untrained_project.start("status") as first:
        while not any(file.stat().st_size > 100_000 for file in untrained_project.folder.rglob("mlflow.db")):
            assert first.poll() is None
            time.sleep(0.01)
        first.kill()
    assert recfunnel.status(untrained_project.config).versions == []


def test_a_copied_project_uses_its_own_state(registry, project_copy, trained_project):
    assert registry.bundle_folder(registry.get()).is_relative_to(project_copy.folder)
    assert str(project_copy.folder) in registry.client.get_run(registry.get().run_id).info.artifact_uri
    registry.promote(2, "test")
    assert recfunnel.status(trained_project.config).champion == 1


def test_a_moved_project_still_recommends(project_copy, tmp_path):
    request = [recfunnel.Request()]
    before = recfunnel.load(project_copy.config).recommend(request, 5)
    moved = shutil.move(project_copy.folder, tmp_path / "moved")
    assert recfunnel.load(moved / "recfunnel.toml").recommend(request, 5) == before
