import math
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pytest
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

import recfunnel
from recfunnel import UserError
from recfunnel.api.opening import open_registry
from recfunnel.components.errors import Outage
from recfunnel.flows import release, training
from recfunnel.flows.gates import gate, live, promotion
from recfunnel.flows.registry import Registry
from recfunnel.serving import packaging
from tests.flows.helpers import add_version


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


def test_an_outage_stops_the_gates_and_a_damaged_champion_does_not(registry, monkeypatch):
    second, download = add_version(registry), LocalArtifactRepository._download_file
    champion = registry.original_folder(registry.get(1))

    def fail_for_the_champion(store, remote_file_path, local_path):
        if champion.is_relative_to(store.artifact_dir):
            raise ConnectionResetError
        download(store, remote_file_path, local_path)

    with monkeypatch.context() as outage:
        outage.setattr(LocalArtifactRepository, "_download_file", fail_for_the_champion)
        with pytest.raises(Outage, match="version 1"):
            gate.check_offline(registry, second)
        with pytest.raises(Outage, match="version 1"):
            live._age_in_days(registry, 1, time.time())
    assert gate.OFFLINE_TAG not in registry.get(2).tags

    for damage in (lambda file: file.write_text("{"), Path.unlink):
        damage(champion / "evaluation.json")
        assert gate.check_offline(registry, second)
        assert live._age_in_days(registry, 1, time.time()) == math.inf


def test_an_outage_is_no_verdict_on_a_version_or_on_unfinished_work(registry, monkeypatch):
    second, job = add_version(registry), registry.project.folder("job")

    def fail(*_):
        raise ConnectionResetError

    with monkeypatch.context() as outage:
        outage.setattr(LocalArtifactRepository, "_download_file", fail)
        with pytest.raises(Outage, match="version 2"):
            promotion.admit(registry, second)
        with pytest.raises(Outage), training.Training(registry, None, None, is_resumed=True).until_done():
            training._warm_start(registry)
    assert job.exists()
    assert not registry.get(2).decided
    assert gate.RELEASE_TAG not in registry.get(2).tags

    shutil.rmtree(training._warm_start(registry))
    assert training._warm_start(registry) is None


def test_an_outage_of_the_inputs_is_no_lost_column(registry, monkeypatch):
    def fail(*_, **__):
        raise ConnectionResetError

    config = registry.project.config
    events = config.events.model_copy(update={"path": "s3://exports/events.csv"})
    project = replace(registry.project, config=config.model_copy(update={"events": events}))
    monkeypatch.setattr("fsspec.url_to_fs", fail)
    monkeypatch.setattr(promotion, "has_had_its_chance", lambda *_: True)
    with pytest.raises(Outage, match="s3://exports"):
        promotion.scheduled_config(Registry(project))


def test_a_release_needs_no_room_for_weights_in_tmpdir_or_in_its_bento(registry, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    staged, remove = set(), shutil.rmtree

    def look_and_remove(*arguments, **options):
        staged.update(path.name for path in scratch.rglob("*") if path.is_file())
        remove(*arguments, **options)

    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(shutil, "rmtree", look_and_remove)
    second = add_version(registry)
    assert "answers" not in [each.name for each in gate.check_release(registry, second) if not each.passed]
    release.build_bento(registry, second)

    assert {"MLmodel", "bentofile.yaml"} <= staged
    assert "ranker.safetensors" not in staged
    home, tag = registry.project.bentoml_home, release.bento_tag(second)
    assert packaging.is_built(tag, home)
    packed = home.joinpath("bentos", *tag.split(":"), "src/bundle/ranker.safetensors")
    assert packed.samefile(registry.original_folder(second) / packed.name)
