import shutil
import time

import pytest

import recfunnel
from recfunnel import UserError
from recfunnel.api.opening import open_registry


@pytest.fixture
def registry(project_copy):
    return open_registry(project_copy.config)


def test_an_unknown_version_lists_the_known_ones(registry):
    with pytest.raises(UserError, match=r"no version 9\. The versions are 1\."):
        registry.get(9)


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
    registry.client.delete_registered_model_alias("recfunnel", "champion")
    assert recfunnel.status(trained_project.config).champion == 1


def test_a_moved_project_still_recommends(project_copy, tmp_path):
    request = [recfunnel.Request()]
    before = recfunnel.load(project_copy.config).recommend(request, 5)
    moved = shutil.move(project_copy.folder, tmp_path / "moved")
    assert recfunnel.load(moved / "recfunnel.toml").recommend(request, 5) == before
