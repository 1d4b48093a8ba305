"""Starts BentoML on the champion. Mistakes are caught first, as BentoML would restart a failing worker."""

import logging
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx

from recfunnel.api.opening import open_service
from recfunnel.components.errors import UserError
from recfunnel.components.log.store import EventLog
from recfunnel.components.manifest import verify
from recfunnel.flows import claims, mlflow_store
from recfunnel.flows.registry import Registry
from recfunnel.serving import access, packaging
from recfunnel.serving.lineup import Release

logger = logging.getLogger(__name__)

_START_SECONDS = 180


def serve_command(
    registry: Registry, host: str, port: int, workers: int = 1, split: bool = False
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment."""
    project, release = registry.project, registry.reader.release(registry.get().number)
    address, port = _free_address(host, port)
    if not access.is_loopback(address) and not os.environ.get(access.KEY_VARIABLE):
        logger.warning("Other machines will be refused until you set %s", access.KEY_VARIABLE)
    whole_at = time.time()
    try:
        verify(bundle := registry.reader.bundle_folder(release))
    except UserError as error:
        if not release.refresh:
            raise
        logger.warning("%s The version will be served as it was trained.", error)
        release = Release(release.version)
        verify(bundle := registry.reader.bundle_folder(release))
    claims.require_shared_log(registry)
    EventLog(project.log_url).close()
    logger.info("Starting the service with version %d on http://%s:%d", release.version, host, port)
    arguments = {"bundle": bundle, "model_version": release.version, "refresh": release.refresh, "whole_at": whole_at}
    arguments |= {"state": project.state, "workers": workers, "split": split}
    command = [
        *(*packaging.BENTOML, "serve", packaging.ENTRY_SERVICE),
        *("--working-dir", str(project.folder("service")), "--host", address, "--port", str(port)),
        *(f"--arg={name}={value}" for name, value in arguments.items() if value),
    ]
    return command, os.environ | {
        # A home of its own, as BentoML keeps metrics there and wipes them when another service starts.
        "BENTOML_HOME": str(project.folder("service") / f"port-{port}"),
        "MLFLOW_TRACKING_URI": mlflow_store.tracking_uri(project),
        "RECFUNNEL_LOG_URL": project.log_url,
    }


@contextmanager
def running_service(registry: Registry) -> Iterator[httpx.Client]:
    """A client of the service, which runs on a free port until the block ends."""
    host, port = _free_address("127.0.0.1", 0)
    command, environment = serve_command(registry, host, port)
    log = registry.project.folder("service") / "service.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
        open_service(f"http://{host}:{port}") as client,
    ):
        try:
            if not becomes_ready(client, process):
                raise UserError(f"The service did not start. See {log}.")
            yield client
        finally:
            process.terminate()


def becomes_ready(client: httpx.Client, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/readyz").is_success:
                return True
        time.sleep(0.1)
    return False


def _free_address(host: str, port: int) -> tuple[str, int]:
    """BentoML takes an IP address, not a name."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return probe.getsockname()[0], probe.getsockname()[1]
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise UserError(f"Cannot listen on {host}:{port}: {reason}. Try another --host or --port.") from error
