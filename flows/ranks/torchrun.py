"""One machine's torchrun agent, with its ranks."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import psutil

from recfunnel.components.config.compute import ComputeSettings
from recfunnel.flows.running import tether

JOIN_SECONDS = 600


@contextmanager
def agent(
    compute: ComputeSettings, port: int, role: Literal["lead", "join"], folder: Path, log: Path
) -> Iterator[tether.Process]:
    """It meets the others at the flow's store, since one of torchrun's own would listen on every interface."""
    with socket.create_connection((compute.address, port)) as probe:
        own_address = probe.getsockname()[0]
    environment = {
        "GLOO_SOCKET_IFNAME": _interface_of(own_address),
        "OMP_NUM_THREADS": str(max((os.process_cpu_count() or 1) // compute.ranks, 1)),
        **os.environ,
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "PYTHONSAFEPATH": "1",
    }
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            *(sys.executable, "-m", "torch.distributed.run"),
            f"--nnodes={compute.machines}",
            f"--nproc-per-node={compute.ranks}",
            "--rdzv-backend=c10d",
            f"--rdzv-endpoint={compute.address}:{port}",
            f"--rdzv-conf=is_host=0,join_timeout={JOIN_SECONDS}",
            f"--local-addr={own_address}",
            f"--log-dir={scratch}",
            *("-m", f"{__package__}.rank", compute.address, str(port), role, str(folder)),
        ]
        process = tether.start(command, environment, log)
        try:
            yield process
        finally:
            tether.stop(process)


def _interface_of(address: str) -> str:
    """Gloo would otherwise listen wherever the machine's name points."""
    names: dict[str, str] = {each.address: name for name, known in psutil.net_if_addrs().items() for each in known}
    return names[address]
