"""The commands that run until they are stopped, each timed until it is ready."""

import os
import socket
import time
from subprocess import PIPE, STDOUT, Popen
from threading import Timer

from benchmarks.interfaces.cases import timed
from benchmarks.interfaces.site import RECFUNNEL, Site
from recfunnel.api.opening import open_project
from recfunnel.flows.running import prefect_server, tether

_PATIENCE_SECONDS = 120


def serve(site: Site) -> float:
    with site.servers:
        seconds = timed(lambda: site.service)
    del site.service
    return seconds


def up(site: Site) -> float:
    return _until_it_says("Ctrl-C", site, "up", "--port=0", "--prefect-port=0", "--mlflow-port=0")


def worker(site: Site) -> float:
    project = open_project(site.config)
    server = prefect_server.start(project.folder("prefect"), project.output("prefect"))
    try:
        home = str(project.folder("prefect"))
        return _until_it_says("Ctrl-C", site, "worker", PREFECT_API_URL=server.wait_for_url(), PREFECT_HOME=home)
    finally:
        tether.stop(server.process)


def join(site: Site) -> float:
    with socket.socket() as meeting_point:  # Held, so that the port is nobody else's.
        meeting_point.bind(("127.0.0.1", 0))
        settings = f'events.path = "none"\ncompute = {{ machines = 2, port = {meeting_point.getsockname()[1]} }}'
        (site.folder / "joining.toml").write_text(settings)
        return _until_it_says("Waiting for a step", site, "join", "--config=joining.toml")


def _until_it_says(text: str, site: Site, *arguments: str, **environment: str) -> float:
    began, command = time.perf_counter(), [*RECFUNNEL, *arguments]
    with Popen(
        command, cwd=site.folder, env=os.environ | environment, stdout=PIPE, stderr=STDOUT, text=True
    ) as process:
        (deadline := Timer(_PATIENCE_SECONDS, process.terminate)).start()
        is_ready = any(text in line for line in process.stdout)
        deadline.cancel()
        seconds = time.perf_counter() - began
        process.terminate()
        process.communicate()
    assert is_ready, f"`{arguments[0]}` did not start"
    return seconds
