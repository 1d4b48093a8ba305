"""Projects that recfunnel wrote in each of its formats still open."""

import json
import re
import shutil
import sys

import pytest

import recfunnel
from recfunnel.api.opening import open_registry
from recfunnel.components.log.frames import read_events
from recfunnel.components.log.store import EventLog
from recfunnel.serving.lineup import FORMAT_TAG, NAME
from tests.projects import Workspace, serving
from tests.workspaces.make import FORMATS, STORED

NAMES = sorted(path.stem for path in STORED.glob("*.json"))


def unpacked(name, folder):
    shutil.unpack_archive(STORED / f"{name}.tar.xz", folder)
    return Workspace(folder)


@pytest.fixture(scope="module", params=NAMES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def project(name, tmp_path_factory):
    return unpacked(name, tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="module")
def record(name):
    return json.loads((STORED / f"{name}.json").read_bytes())


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_so_far_has_a_workspace(kind):
    stored = {int(re.search(rf"{kind}(\d+)", name)[1]) for name in NAMES}
    assert stored == set(range(1, FORMATS[kind] + 1)), "run `python -m tests.workspaces.make`"


def test_the_status_is_as_it_was(project, record):
    status = recfunnel.status(project.config).model_dump(mode="json")
    for key in ("champion", "challenger", "versions", "live_events", "decisions", "experiment"):
        assert status[key] == record["status"][key]


def test_the_log_has_its_events(project, record):
    with EventLog(open_registry(project.config).project.log_url) as log:
        assert read_events(log).select("user_id", "item_id", "time").rows() == list(map(tuple, record["events"]))


def test_each_version_recommends_what_it_did(project, record):
    funnels = {version: recfunnel.load(project.config, version) for version in record["status"]["versions"]}
    for answer in record["answers"]:
        asked = answer["asked"]
        request = recfunnel.Request(asked["user_id"], at=asked["timestamp"])
        [ranking] = funnels[answer["version"]].recommend([request], asked["n"])
        assert ranking.item_ids == answer["items"]


def test_the_service_starts_and_gives_each_user_the_same_arm_and_items(project, record):
    with serving(sys.executable, "-m", "recfunnel", "serve", cwd=project.folder) as service:
        for answer in record["answers"]:
            served = service.post("/recommend", json=answer["asked"] | {"dry_run": True}).json()
            assert served["model_version"] == answer["version"]
            assert [item["item_id"] for item in served["items"]] == answer["items"]


def test_a_registry_of_a_later_format_is_refused(tmp_path):
    project = unpacked(NAMES[-1], tmp_path)
    registry = open_registry(project.config)
    assert FORMAT_TAG in registry.aliases_and_tags()[1]
    registry.client.set_registered_model_tag(NAME, FORMAT_TAG, str(FORMATS["registry"] + 1))
    for reading in (lambda: open_registry(project.config), registry.reader.lineup):
        with pytest.raises(recfunnel.UserError, match="registry was written by a later recfunnel"):
            reading()
