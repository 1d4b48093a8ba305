"""A further machine's side: it needs the config, but no data and no shared disk."""

import logging
import shutil
import time
from contextlib import suppress
from typing import NoReturn

from recfunnel.components.errors import UserError
from recfunnel.components.learning import device
from recfunnel.flows.project import Project
from recfunnel.flows.ranks import torchrun

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1


def join(project: Project) -> NoReturn:
    """Lend this machine's ranks to each step that a flow leads, until stopped."""
    compute, log = project.config.compute, project.output("ranks")
    if compute.machines == 1:
        raise UserError("There is nothing to join. Set compute.machines and compute.address in the config.")
    device.require(compute.device)
    logger.info("Waiting for trainings at %s:%d", compute.address, compute.port)
    while True:
        folder = project.folder("joined")
        # Between steps, nothing listens there.
        with suppress(OSError), torchrun.agent(compute, compute.port, "join", folder, log) as agent:
            try:
                logger.info(f"A step broke off: see {log}" if agent.wait() else "Finished a step")
            finally:
                shutil.rmtree(folder)
        time.sleep(_RETRY_SECONDS)
