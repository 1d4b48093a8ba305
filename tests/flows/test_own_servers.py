"""MLFLOW_TRACKING_URI, PREFECT_API_URL and BENTOML_HOME, pointed at servers that the test starts."""

import httpx
import pytest

import recfunnel
from recfunnel.api.opening import open_registry
from recfunnel.api.running import refresh
from recfunnel.flows import pruning
from recfunnel.flows.running import prefect_server
from tests.flows.helpers import add_events, add_version
from tests.projects import free_port
from tests.servers import http_server

pytestmark = pytest.mark.slow


@pytest.fixture
def mlflow_url(tmp_path):
    stores = (
        "--backend-store-uri",
        f"sqlite:///{tmp_path}/mlflow.db",
        "--artifacts-destination",
        tmp_path / "mlartifacts",
    )
    command = ("mlflow", "server", "--workers", 1, *stores)
    with http_server(*command, health="/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as url:
        yield url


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
    assert len(list(tmp_path.glob("mlartifacts/**/refreshes/*/manifest.json"))) == 1
    assert len(list(untrained_project.folder.glob(".recfunnel/downloads/*-*/manifest.json"))) == 1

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
