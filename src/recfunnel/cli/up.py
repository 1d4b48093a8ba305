"""Runs a project's servers together on loopback, or its schedules alone."""

import logging
import os
import shutil
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NoReturn

import httpx

from recfunnel.cli.console import stdout
from recfunnel.components.errors import UserError
from recfunnel.flows import mlflow_store
from recfunnel.flows.claims import claim
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from recfunnel.flows.running import addresses, launch, prefect_server, tether
from recfunnel.flows.running.prefect_server import HOST
from recfunnel.flows.running.supervisor import Supervisor

logger = logging.getLogger(__name__)

_PYTHON = (sys.executable, "-P", "-m")
_YIELDING = ("nice", "-n", "10")


def up(project: Project, ports: Mapping[str, int], workers: int) -> NoReturn:
    with addresses.claimed(project), launch.client_settings(project), closing(Supervisor(project)) as servers:
        theirs = _users_servers()
        free = _free({name: port for name, port in ports.items() if name not in theirs})
        urls = {name: f"http://{HOST}:{port}" for name, port in free.items()} | theirs
        api = os.environ.get("PREFECT_API_URL") or f"{urls['prefect']}/api"
        from recfunnel.flows.running import scheduler

        suffix = f"-{project.digest}" if "prefect" in theirs else ""
        deployments, registry = scheduler.deployments_of(project, suffix), Registry(project)

        logger.info("Starting the servers")
        shutil.rmtree(project.folder("output"))
        if "prefect" in free:
            servers.add("prefect", partial(_prefect, project, free["prefect"]), f"{api}/health")
        if "mlflow" in free:
            servers.add("mlflow", partial(_mlflow, project, free["mlflow"]), f"{urls['mlflow']}/health")
        if registry.lineup() is None:
            servers.wait_until_ready()
            _train_first_version(project, api)
        servers.add("service", partial(_service, project, free["service"], workers), f"{urls['service']}/readyz")
        servers.wait_until_ready()
        with launch.connected_to(api):
            for deployment in deployments:
                scheduler.register(project, deployment)
        # Its runs yield to the service, and leave it a core.
        threads = dict.fromkeys(
            ["OMP_NUM_THREADS", "POLARS_MAX_THREADS"], str(max((os.process_cpu_count() or 1) - 1, 1))
        )
        servers.add("scheduler", partial(_scheduler, project, api, suffix, _YIELDING, threads))

        addresses.publish(project, urls)
        stdout.print(f"Service  {urls['service']}\nPrefect  {urls['prefect']}\nMLflow   {urls['mlflow']}")
        stdout.print(f"Their output is in {project.folder('output')}. Ctrl-C stops them all.")
        servers.keep_alive()


def worker(project: Project) -> NoReturn:
    if not (api := os.environ.get("PREFECT_API_URL")):
        raise UserError("A worker needs PREFECT_API_URL, the address of a Prefect server. `recfunnel up` has its own.")
    with launch.client_settings(project), closing(Supervisor(project)) as servers:
        from recfunnel.flows.running import scheduler

        suffix = f"-{project.digest}"
        deployments = scheduler.deployments_of(project, suffix)
        claim(Registry(project))
        with launch.connected_to(api):
            for deployment in deployments:
                scheduler.register(project, deployment)
        servers.add("scheduler", partial(_scheduler, project, api, suffix, (), {}))
        stdout.print(f"Running {', '.join(each.full_name for each in deployments)}. Ctrl-C stops them.")
        servers.keep_alive()


def _prefect(project: Project, port: int) -> tether.Process:
    return prefect_server.start(project.folder("prefect"), project.output("prefect"), port, lasting=True).process


def _mlflow(project: Project, port: int) -> tether.Process:
    command = [*_YIELDING, *mlflow_store.MLFLOW, "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts", "--uvicorn-opts", "--no-access-log"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": mlflow_store.tracking_uri(project),  # Not an argument: it may hold a password.
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": (project.folder("mlflow") / "artifacts").as_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Its workers take gigabytes.
    }
    return tether.start(command, os.environ | settings, project.output("mlflow"))


def _service(project: Project, port: int, workers: int) -> tether.Process:
    command = _command(project, "serve", "--host", HOST, "--port", str(port), "--workers", str(workers))
    return tether.start(command, os.environ, project.output("service"))


def _scheduler(
    project: Project, api: str, suffix: str, priority: Sequence[str], threads: dict[str, str]
) -> tether.Process:
    command = [*priority, *_PYTHON, "recfunnel.flows.running.scheduler", str(project.config_path), suffix]
    return tether.start(command, threads | os.environ | {"PREFECT_API_URL": api, "PYTHONSAFEPATH": "1"}, None)


def _train_first_version(project: Project, api: str) -> None:
    logger.info("There is no champion yet, so one is trained first")
    training = tether.start(_command(project, "train"), os.environ | {"PREFECT_API_URL": api}, None)
    try:
        if training.wait():
            raise UserError("Training made no champion, so there is nothing to serve.")
    finally:
        tether.stop(training)


def _command(project: Project, *arguments: str) -> list[str]:
    return [*_PYTHON, "recfunnel", *arguments, "--config", str(project.config_path)]


def _users_servers() -> dict[str, str]:
    """The addresses, without passwords, of those that the environment names."""
    given = {"prefect": os.environ.get("PREFECT_API_URL", ""), "mlflow": os.environ.get("MLFLOW_TRACKING_URI", "")}
    return {
        name: str(httpx.URL(url).copy_with(userinfo=b"")).rstrip("/").removesuffix("/api")
        for name, url in given.items()
        if url.startswith("http")
    }


def _free(ports: Mapping[str, int]) -> dict[str, int]:
    """Each stays taken until all are tried, so that no two are the same."""
    free = {}
    with ExitStack() as probes:
        for name, port in ports.items():
            try:
                free[name] = probes.enter_context(socket.create_server((HOST, port))).getsockname()[1]
            except OSError as error:
                option, reason = "--port" if name == "service" else f"--{name}-port", os.strerror(error.errno or 0)
                raise UserError(f"Cannot listen on port {port}: {reason}. Try another {option}.") from error
    return free
