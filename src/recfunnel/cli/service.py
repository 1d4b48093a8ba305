"""Starts BentoML on the champion. Mistakes are caught first, as BentoML would restart a failing worker."""

import logging
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx

from recfunnel.components.bundle import Bundle
from recfunnel.components.errors import UserError
from recfunnel.flows.registry import Registry
from recfunnel.serving import access, packaging

logger = logging.getLogger(__name__)

_START_SECONDS = 180


def serve_command(registry: Registry, host: str, port: int) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment."""
    champion = registry.get()
    address, port = _free_address(host, port)
    if not access.is_loopback(address) and not os.environ.get(access.KEY_VARIABLE):
        logger.warning("Other machines will be refused until you set %s", access.KEY_VARIABLE)
    bundle = registry.bundle_folder(champion)
    Bundle.load(bundle)
    logger.info("Starting the service with version %d", champion.number)
    command = [
        *(*packaging.BENTOML, "serve", packaging.ENTRY_SERVICE),
        *("--working-dir", str(registry.project.folder("service")), "--host", address, "--port", str(port)),
        *("--arg", f"bundle={bundle}", "--arg", f"model_version={champion.number}"),
    ]
    return command, os.environ | {"BENTOML_HOME": str(registry.project.bentoml_home)}


@contextmanager
def running_service(registry: Registry) -> Iterator[httpx.Client]:
    """A client of the service, which runs on a free port until the block ends."""
    host, port = _free_address("127.0.0.1", 0)
    command, environment = serve_command(registry, host, port)
    key = os.environ.get(access.KEY_VARIABLE)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    log = registry.project.folder("service") / "service.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://{host}:{port}", headers=headers, timeout=60, trust_env=False) as client,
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
