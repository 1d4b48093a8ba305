"""A Prefect API server that lasts as long as one command.

Prefect's own temporary server starts only once a flow is called, and outlives a killed parent. This one
starts at once, so that the caller can import its libraries meanwhile, and stops when its stdin closes.
"""

import gc
import http.client
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recfunnel.components.errors import UserError

_HOST = "127.0.0.1"
_START_SECONDS = 300
_STOP_SECONDS = 20


@dataclass(frozen=True)
class PrefectServer:
    port: int
    log: Path

    def wait_for_url(self) -> str:
        """The socket already listens, so one request waits exactly until the server is up or dead."""
        connection = http.client.HTTPConnection(_HOST, self.port, timeout=_START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse()
        except OSError as error:
            raise UserError(f"The Prefect server did not start. See {self.log}.") from error
        finally:
            connection.close()
        return f"http://{_HOST}:{self.port}/api"


@contextmanager
def start(home: Path) -> Iterator[PrefectServer]:
    """Launch a server on the database in `home`, without waiting for it."""
    home.mkdir(parents=True, exist_ok=True)
    log = home / "server.log"
    with socket.create_server((_HOST, 0)) as listener, log.open("w") as output:
        port = listener.getsockname()[1]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            env=os.environ | {"PREFECT_HOME": str(home), "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false"},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C spares it, so that it can record the interrupted run.
        )
    try:
        yield PrefectServer(port, log)
    finally:
        try:
            process.communicate(timeout=_STOP_SECONDS)
        finally:
            process.kill()


def _serve(listener: socket.socket) -> None:
    import uvicorn

    gc.set_threshold(50_000)  # Fewer collections while importing, for a quicker start.
    server = uvicorn.Server(uvicorn.Config(_create_app, factory=True, log_level="warning"))

    def stop_when_stdin_closes() -> None:
        sys.stdin.read()
        if not server.started:
            os._exit(0)  # There is nothing to save, and each migration is a transaction.
        server.should_exit = True

    threading.Thread(target=stop_when_stdin_closes, daemon=True).start()
    server.run(sockets=[listener])
    os._exit(0)  # All is saved, and the caller need not wait a second for the interpreter to unwind.


def _create_app() -> object:
    from prefect.server.api.server import create_app

    return create_app(ephemeral=True, final=True)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
