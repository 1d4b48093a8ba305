"""The flow's side: it starts the ranks for a step, and passes on what they report."""

import logging
import socket
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path

from recfunnel.components.config.compute import ComputeSettings
from recfunnel.components.errors import UserError
from recfunnel.components.job import Job
from recfunnel.flows.ranks import torchrun
from recfunnel.flows.ranks.messages import FIRST_RANK, ORDER, REFUSAL, REPORTS, Order, Report, TCPStore

logger = logging.getLogger(__name__)

Step = Callable[[Job], None]

_POLL_SECONDS = 0.1


def on_ranks(step: Step, log: Path) -> Step:
    """The same step, run by torchrun if the job's config asks for ranks. Their output goes to `log`."""

    @wraps(step)
    def run(job: Job) -> None:
        if not job.config.compute.is_distributed:
            step(job)
        elif failure := _lead(Order(step=step.__name__, config=job.config), job, log):
            raise UserError(failure)

    return run


def _lead(order: Order, job: Job, log: Path) -> str | None:
    """Returns what went wrong. A traceback from here would keep the store, and so its port."""
    compute = job.config.compute
    store = _open_store(compute)
    store.set(ORDER, order.model_dump_json(exclude={"config": {"log"}}))
    if compute.machines > 1:
        logger.info("  Meeting the machines that run `recfunnel join` at %s:%d", compute.address, compute.port)
    with torchrun.agent(compute, store.port, "lead", job.folder, log) as agent:
        while agent.poll() is None or store.queue_len(REPORTS):
            if store.queue_len(REPORTS):
                report = Report.model_validate_json(store.queue_pop(REPORTS))
                job.report(report.stage, report.step, report.metrics)
            else:
                time.sleep(_POLL_SECONDS)
    if not agent.returncode:
        return None
    if store.check([REFUSAL]):
        return store.get(REFUSAL).decode()
    if compute.machines > 1 and not store.check([FIRST_RANK]):
        minutes = torchrun.JOIN_SECONDS // 60
        return f"Not all {compute.machines} machines met in {minutes} minutes. Run `recfunnel join` on the others."
    return f"A rank has died, perhaps for want of memory. See {log} on each machine, and train again to resume."


def _open_store(compute: ComputeSettings) -> TCPStore:
    """Only other machines need to know the port, so one alone takes any that is free."""
    try:
        listener = socket.create_server((compute.address, compute.port if compute.machines > 1 else 0))
    except OSError as error:
        raise UserError(f"Cannot listen at compute.address and compute.port: {error.strerror}.") from error
    port = listener.getsockname()[1]
    return TCPStore(compute.address, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
