"""Reaching a scheduler that has workers, and saying what went wrong with them."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory

from distributed import Client, KilledWorker, LocalCluster
from distributed.client import FutureCancelledError
from distributed.exceptions import WorkerStartTimeoutError
from distributed.utils import silence_logging_cmgr
from prefect_dask.client import PrefectDaskClient

from recfunnel.components.errors import Outage, UserError
from recfunnel.flows.cluster import remote
from recfunnel.flows.project import Project
from recfunnel.flows.running import tether

PATIENCE_SECONDS = 120
"""How long a scheduler may be without any worker."""

_CONNECT_SECONDS = 10
_HOST = "127.0.0.1"  # Given none, Dask finds its own by a route to a public address.
_HTTP = f"{_HOST}:0"  # Even with no dashboard it opens an HTTP port, by default on every interface.
WORKER_SETTINGS = {
    "OMP_WAIT_POLICY": "passive",  # Each has as many threads as we do, and ones that spin would starve the others.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),  # Dask's own setting has every array's pages faulted in afresh.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


@contextmanager
def connected(project: Project) -> Iterator[PrefectDaskClient]:
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        address = project.config.dask.address or stack.enter_context(_local_cluster(project))
        try:
            client = stack.enter_context(PrefectDaskClient(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise Outage(f"Cannot reach the Dask scheduler at {address}. Start it, or mend dask.address.") from error
        with explained(client, project):
            client.wait_for_workers(project.config.dask.workers or 1, PATIENCE_SECONDS)
            _require_our_code(client)
        yield client


@contextmanager
def explained(client: Client, project: Project) -> Iterator[None]:
    place = f"at {address}" if (address := project.config.dask.address) else f"(see {project.output('dask')})"
    try:
        yield
    except WorkerStartTimeoutError as error:
        raise Outage(f"The Dask scheduler {place} got no worker in {PATIENCE_SECONDS} seconds.") from error
    except KilledWorker as error:
        raise UserError(f"Workers of the Dask scheduler {place} keep dying on one part. Have they memory?") from error
    except Exception as error:  # Of whatever kind, from a client that is cut off.
        if client.status == "running" and not isinstance(error, FutureCancelledError):
            raise
        raise Outage(f"Lost the Dask scheduler {place}.") from error


def _require_our_code(client: PrefectDaskClient) -> None:
    """Before any work. A worker that joins later is checked with each part."""
    for worker, fault in client.run(remote.require_code, remote.code(), on_error="return").items():
        if isinstance(fault, UserError):
            raise fault
        if fault and not isinstance(fault, OSError):  # Else it has just left.
            raise UserError(f"The Dask worker {worker} lacks this version of recfunnel: {fault}")


@contextmanager
def _local_cluster(project: Project) -> Iterator[str]:
    """The workers are a command, since Dask's own would run the user's script again, and could outlive a kill."""
    scheduler = {"dashboard": False, "dashboard_address": _HTTP}
    with (
        LocalCluster(n_workers=0, host=_HOST, protocol="tcp", scheduler_kwargs=scheduler) as cluster,
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", _HOST, "--no-dashboard", "--dashboard-address", _HTTP, "--local-directory", scratch]
        command += ["--preload", remote.__name__]
        # Mapped files would count against a memory limit.
        command += ["--nworkers", str(project.config.dask.workers), "--nthreads", "1", "--memory-limit", "0"]
        workers = tether.start(command, WORKER_SETTINGS | os.environ, project.output("dask"))
        try:
            yield cluster.scheduler_address
        finally:
            tether.stop(workers)
