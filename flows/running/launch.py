"""Runs a flow from a command, on the user's Prefect server, that of `recfunnel up`, or one started for the purpose."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.components.errors import UserError
from recfunnel.flows import environment
from recfunnel.flows.project import Project
from recfunnel.flows.running import addresses, prefect_server, tether

if TYPE_CHECKING:
    from recfunnel.flows.outcome import Outcome

logger = logging.getLogger(__name__)

_started: dict[Path, prefect_server.PrefectServer] = {}


def train(project: Project, *, accept_data: bool, full: bool) -> Outcome:
    """The libraries are imported and the registry is made while the server starts, which takes about as long."""
    with project.lock("training"), prefect_api(project) as wait_for_url:
        logger.info("Starting the flow")
        import recfunnel.flows.train
        import recfunnel.validations.data.suites  # noqa: F401
        from recfunnel.flows import mlflow_store
        from recfunnel.flows.running import deployments

        mlflow_store.connect(project)
        with connected_to(wait_for_url()):
            outcome = deployments.train(project.config_path, accept_data, full)
    assert outcome, "only scheduled runs are skipped"
    return outcome


@contextmanager
def prefect_api(project: Project) -> Iterator[Callable[[], str]]:
    """Yields a call that waits for the API's address. Blocks within this one share its server."""
    with client_settings(project):
        if url := os.environ.get("PREFECT_API_URL"):
            yield lambda: url
        elif running := addresses.read(project):
            yield lambda: f"{running['prefect']}/api"
        elif project.root in _started:
            yield _started[project.root].wait_for_url
        else:
            server = _started[project.root] = prefect_server.start(project.folder("prefect"), project.output("prefect"))
            try:
                yield server.wait_for_url
            finally:
                tether.stop(_started.pop(project.root).process)


@contextmanager
def client_settings(project: Project) -> Iterator[None]:
    """Prefect reads these when it is first imported."""
    home = {} if os.environ.get("PREFECT_API_URL") else {"PREFECT_HOME": str(project.folder("prefect"))}
    with environment.defaults(
        PREFECT_LOGGING_EXTRA_LOGGERS="recfunnel", PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW="ignore", **home
    ):
        yield


@contextmanager
def connected_to(url: str) -> Iterator[None]:
    from prefect import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import temporary_settings

    with temporary_settings({"api.url": url}):
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise UserError(f"Cannot reach the Prefect server of PREFECT_API_URL: {error}")
        try:
            yield
        finally:
            # Task states and logs are sent in the background, and must arrive before the server stops.
            APILogWorker.drain_all()
            EventsWorker.drain_all()
