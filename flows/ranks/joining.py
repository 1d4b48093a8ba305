"""A further machine's side: it needs the config, but no data and no shared disk."""

import logging
import shutil
import tempfile
import time
from pathlib import Path
from typing import NoReturn

from recfunnel.components.errors import UserError
from recfunnel.components.learning import device
from recfunnel.flows.project import Project
from recfunnel.flows.ranks import torchrun

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1


def join(project: Project) -> NoReturn:
    """Lend this machine's ranks to each step that a flow leads, until stopped."""
    compute, said = project.config.compute, None
    if compute.machines == 1:
        raise UserError("There is nothing to join. Set compute.machines and compute.address in the config.")
    device.require(compute.device)
    shutil.rmtree(project.folder("joined"))  # A killed one leaves its files behind.
    while True:
        try:
            news = _take_part(project)
        except ConnectionRefusedError:
            news = f"Waiting for a step at {compute.address}:{compute.port}"
        except OSError as error:  # The flow's machine may be down, or not have its name yet.
            news = f"Cannot join {compute.address}, and trying again: {error}"
        if news != said:
            logger.info(said := news)
        time.sleep(_RETRY_SECONDS)


def _take_part(project: Project) -> str:
    compute, log = project.config.compute, project.output("ranks")
    with (
        tempfile.TemporaryDirectory(dir=project.folder("joined")) as folder,
        torchrun.agent(compute, compute.port, "join", Path(folder), log) as agent,
    ):
        return f"A step broke off. See {log}" if agent.wait() else "Finished a step"
