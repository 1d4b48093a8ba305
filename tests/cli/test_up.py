import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from recfunnel import UserError
from recfunnel.api.opening import open_project, open_registry
from recfunnel.flows.running import scheduler
from tests.flows.helpers import add_events, add_version, from_prefect, survivors
from tests.projects import eventually

ANY_PORTS = ("--port", 0, "--prefect-port", 0, "--mlflow-port", 0)
http = httpx.Client(trust_env=False, timeout=60)


@contextmanager
def running(project):
    """The process, and the addresses that it publishes."""
    published = project.folder / ".recfunnel/service/addresses.json"
    with project.start("up", *ANY_PORTS) as up:
        try:
            eventually(lambda: published.exists() or up.poll() is not None, 900)
            assert up.poll() is None, up.stderr.read()
            yield up, json.loads(published.read_text())
        finally:
            up.terminate()


def completed(project, flow, tags):
    query = (
        "SELECT flow.name, flow_run.tags FROM flow_run JOIN flow ON flow_id = flow.id WHERE state_name = 'Completed'"
    )
    return from_prefect(project, query).count((flow, tags))


def served(urls):
    with suppress(httpx.TransportError):
        return http.get(f"{urls['service']}/lineup").json()["champion"]
    return {}


def connections(process):
    with suppress(psutil.NoSuchProcess):
        return process.net_connections()
    return []


@pytest.mark.slow
def test_up_runs_what_is_due_or_asked_for_and_serves_what_the_registry_says(project_copy):
    project = project_copy
    project.config.write_text(project.config.read_text() + '[schedules]\nguardrails = "* * * * *"\nrefresh = ""\n')
    add_version(open_registry(project.config))
    with running(project) as (up, urls):
        assert "already running" in project.fail("up", *ANY_PORTS)
        project.succeed("train")
        assert completed(project, "train", "[]") == 2

        add_events(project)
        api = {"PREFECT_API_URL": f"{urls['prefect']}/api", "PREFECT_HOME": str(project.folder / "client")}
        for arguments in (["refresh/refresh"], ["gate/gate", "--param", "at=2030-01-01"]):
            subprocess.run(
                [sys.executable, "-m", "prefect", "deployment", "run", *arguments], env=os.environ | api, check=True
            )
        eventually(lambda: served(urls)["refresh"])
        eventually(lambda: completed(project, "gate", "[]") and completed(project, "guardrails", '["auto-scheduled"]'))

        alias = {"name": "recfunnel", "alias": "champion", "version": "2"}  # As the MLflow UI sends it.
        http.post(f"{urls['mlflow']}/ajax-api/2.0/mlflow/registered-models/alias", json=alias).raise_for_status()
        eventually(lambda: served(urls)["version"] == 2)

        elsewhere = http.get(f"{urls['prefect']}/api/health", headers={"Origin": "http://elsewhere.test"})
        assert "access-control-allow-origin" not in elsewhere.headers
        assert http.get(f"{urls['prefect']}/api/health", headers={"Host": "elsewhere.test"}).status_code == 400

        family = psutil.Process(up.pid).children(recursive=True)
        sockets = [found for each in family for found in connections(each)]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        up.send_signal(signal.SIGINT)
        stdout, stderr = up.communicate()
    assert all(url in stdout for url in urls.values())
    assert "Traceback" not in stdout + stderr
    assert survivors(family) == []
    assert not (project.folder / ".recfunnel/service/addresses.json").exists()


@pytest.mark.slow
def test_up_trains_a_first_version_revives_the_service_and_leaves_nothing_when_killed(untrained_project):
    with running(untrained_project) as (up, urls):
        assert served(urls)["version"] == 1
        [keeper] = [each for each in psutil.Process(up.pid).children() if "serve" in each.cmdline()]
        service = keeper.children(recursive=True)
        keeper.children()[0].kill()
        assert survivors(service) == []
        eventually(lambda: served(urls))

        family = psutil.Process(up.pid).children(recursive=True)
        up.kill()
        assert survivors(family) == []


def test_a_port_in_use_names_its_option(untrained_project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--mlflow-port" in untrained_project.fail("up", *ANY_PORTS[:-1], taken.getsockname()[1])


@pytest.mark.parametrize("setting", ['gate = "every day"', 'timezone = "Mars"'])
def test_a_bad_schedule_is_refused(untrained_project, setting):
    untrained_project.config.write_text(f"{untrained_project.config.read_text()}[schedules]\n{setting}\n")
    with pytest.raises(UserError, match=setting.split('"')[1]):
        scheduler.deployments_of(open_project(untrained_project.config), "")


def test_a_worker_needs_a_prefect_server(untrained_project):
    assert "PREFECT_API_URL" in untrained_project.fail("worker")


def test_workers_in_different_folders_describe_the_same_deployments(untrained_project, tmp_path):
    untrained_project.config.write_text(f'{untrained_project.config.read_text()}[storage]\nurl = "s3://bucket/shop"\n')
    projects = [open_project(each.config) for each in (untrained_project, untrained_project.copy_to(tmp_path / "b"))]
    ours, theirs = (scheduler.deployments_of(each, f"-{each.digest}") for each in projects)
    assert [(each.full_name, each.parameters) for each in ours] == [
        (each.full_name, each.parameters) for each in theirs
    ]
