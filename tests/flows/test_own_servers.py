"""MLFLOW_TRACKING_URI, PREFECT_API_URL and BENTOML_HOME, pointed at servers that the test starts."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import pytest

import recfunnel
from recfunnel.api.opening import open_registry
from recfunnel.api.running import refresh
from recfunnel.flows import pruning
from recfunnel.flows.running import prefect_server
from tests.flows.helpers import add_events, add_version
from tests.projects import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def mlflow_url(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True) as server:
        try:
            while not is_up(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


def test_training_refreshes_pruning_and_batch_use_the_users_servers(
    untrained_project, mlflow_url, tmp_path, monkeypatch
):
    prefect = prefect_server.start(tmp_path, tmp_path / "prefect.log")
    with prefect.process:
        settings = {
            "PREFECT_API_URL": prefect.wait_for_url(),
            "PREFECT_HOME": str(tmp_path / "prefect-client"),
            "MLFLOW_TRACKING_URI": mlflow_url,
            "BENTOML_HOME": str(tmp_path / "bentoml"),
        }
        untrained_project.succeed("train", **settings)
        [run] = httpx.post(f"{settings['PREFECT_API_URL']}/flow_runs/filter", trust_env=False).json()
    assert run["state_name"] == "Completed"
    assert list(tmp_path.glob("bentoml/bentos/recfunnel-service/v1-*"))
    assert [path.name for path in untrained_project.folder.rglob("*.db")] == ["events.db"]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_url)
    monkeypatch.setattr(pruning, "_GRACE_SECONDS", 0)
    for _ in range(2):
        add_events(untrained_project)
        assert refresh(untrained_project.config) == [1]
        assert recfunnel.load(untrained_project.config).bundle.evaluation
    for store in (tmp_path / "mlartifacts", untrained_project.folder / ".recfunnel/downloads"):
        assert len(list(store.glob("**/refreshes/*/manifest.json"))) == 1

    untrained_project.config.write_text(untrained_project.config.read_text() + "[schedules]\nkeep_versions = 1\n")
    registry = open_registry(untrained_project.config)
    for _ in range(2):
        add_version(registry)
    pruning.prune(registry)
    assert [version.pruned for version in registry.versions()] == [False, True, False]
    assert len(list(tmp_path.glob("mlartifacts/**/MLmodel"))) == 2


@pytest.mark.parametrize(("variable", "name"), [("MLFLOW_TRACKING_URI", "MLflow"), ("PREFECT_API_URL", "Prefect")])
def test_a_server_that_is_down_is_one_message(untrained_project, variable, name):
    settings = {variable: f"http://127.0.0.1:{free_port()}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    assert name in untrained_project.fail("train", PREFECT_HOME=str(untrained_project.folder), **settings)
