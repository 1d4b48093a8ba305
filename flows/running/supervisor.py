"""Starts servers, starts again any that dies, and stops them."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NoReturn

import httpx

from recfunnel.components.errors import UserError
from recfunnel.flows.project import Project
from recfunnel.flows.running import notifications, tether

logger = logging.getLogger(__name__)

_START_SECONDS = 600
_WATCH_SECONDS = 3


@dataclass
class _Server:
    name: str
    start: Callable[[], tether.Process]
    health_url: str | None
    process: tether.Process


class Supervisor:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._servers: list[_Server] = []

    def add(self, name: str, start: Callable[[], tether.Process], health_url: str | None = None) -> None:
        self._servers.append(_Server(name, start, health_url, start()))

    def close(self) -> None:
        """The first stops last, so that the others can report their end to it."""
        if processes := [server.process for server in self._servers]:
            logger.info("Stopping the servers")
            tether.stop(*processes[1:])
            tether.stop(processes[0])

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        for server in self._servers:
            while server.health_url and not _answers(server.health_url):
                if server.process.poll() is not None or time.monotonic() > deadline:
                    output = self._project.output(server.name)
                    raise UserError(f"The {server.name} process did not start. {output} ends:\n{_last_line(output)}")
                time.sleep(0.5)

    def keep_alive(self) -> NoReturn:
        while True:
            time.sleep(_WATCH_SECONDS)
            for server in self._servers:
                if server.process.poll() is not None:
                    self._restart(server)

    def _restart(self, server: _Server) -> None:
        message = f"The {server.name} process stopped, and is being started again."
        logger.warning(message)
        notifications.of_trouble(self._project, f"up-{server.name}", f"{date.today()}: {message}")  # Once a day.
        tether.stop(server.process)
        try:
            server.process = server.start()
        except OSError as error:
            logger.warning("%s", error)


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def _last_line(output: Path) -> str:
    return output.read_text(errors="replace").strip().rpartition("\n")[2]
