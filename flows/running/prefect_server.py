"""The project's own Prefect server, on loopback.

Prefect's temporary server starts only once a flow is called, and outlives a killed parent. This one starts at
once, so that the caller can import its libraries meanwhile, and ends with the caller.
"""

import gc
import http.client
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from filelock import FileLock

from recfunnel.components.errors import UserError
from recfunnel.flows import upgrades
from recfunnel.flows.running import tether

HOST = "127.0.0.1"
_START_SECONDS = 300

_SETTINGS = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "",  # By default any web page may call it, and so run code here.
    "PREFECT_SERVER_SERVICES_SCHEDULER_MIN_SCHEDULED_TIME": "PT5M",  # Fewer overdue runs after a stop.
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P30D",
}


@dataclass(frozen=True)
class PrefectServer:
    process: tether.Process
    port: int
    log: Path

    def wait_for_url(self) -> str:
        """The socket already listens, so one request waits exactly until the server is up or dead."""
        connection = http.client.HTTPConnection(HOST, self.port, timeout=_START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse()
        except OSError as error:
            raise UserError(f"The Prefect server did not start. See {self.log}.") from error
        finally:
            connection.close()
        return f"http://{HOST}:{self.port}/api"


def start(home: Path, log: Path, port: int = 0, *, lasting: bool = False) -> PrefectServer:
    """Launch a server on the database in `home`, without waiting. A `lasting` one has the UI and the scheduler."""
    with FileLock(home / "upgrade.lock"):
        upgrades.prepare(home / "prefect.db", "prefect")  # The server migrates it as it starts.
    environment = (
        _SETTINGS | os.environ | {"PREFECT_HOME": str(home), "PREFECT_SERVER_UI_STATIC_DIRECTORY": f"{home}/ui"}
    )
    with socket.create_server((HOST, port)) as listener:
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno()), "lasting" if lasting else "brief"]
        process = tether.start(command, environment, log, listener.fileno())
        return PrefectServer(process, listener.getsockname()[1], log)


def _serve(listener: socket.socket, *, lasting: bool) -> None:
    gc.disable()  # Until all is imported, for a quicker start.
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with FileLock(Path(os.environ["PREFECT_HOME"], "migration.lock")):
                await super().startup(sockets)

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            if not self.started:
                os._exit(0)  # There is nothing to save, and each migration is a transaction.
            super().handle_exit(sig, frame)

    app = TrustedHostMiddleware(create_app(ephemeral=not lasting), [HOST, "localhost"])
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)).run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), lasting=sys.argv[2] == "lasting")
