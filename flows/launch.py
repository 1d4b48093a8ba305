"""Runs the training flow from a command: on a Prefect server of its own, and only if there is work to do."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recfunnel.components.errors import UserError
from recfunnel.flows import environment, prefect_server
from recfunnel.flows.project import Project

if TYPE_CHECKING:
    from recfunnel.flows.outcome import Outcome

logger = logging.getLogger(__name__)


def train(project: Project) -> "Outcome":
    """The imports, which take as long as the server's start, wait until the server is starting."""
    with project.lock("training"), _prefect_api(project) as wait_for_url:
        if outcome := _already_trained(project):
            return outcome
        logger.info("Starting the flow")
        from recfunnel.flows.train import train as training_flow

        with _connected_to(wait_for_url()):
            return training_flow(project.config_path)


def _already_trained(project: Project) -> "Outcome | None":
    from recfunnel.components.data.loading import load_dataset
    from recfunnel.flows import release
    from recfunnel.flows.outcome import Outcome
    from recfunnel.flows.registry import Registry

    registry = Registry(project)
    if not registry.versions():
        return None
    try:
        dataset = load_dataset(project.config, project.root)
    except UserError:
        return None  # The flow's validation says more, and records the failure.
    version = registry.find(release.fingerprint_of(dataset, project.config))
    if version and release.is_finished(registry, version):
        return Outcome.of(registry, version, is_new=False)
    return None


@contextmanager
def _prefect_api(project: Project) -> Iterator[Callable[[], str]]:
    with environment.defaults(
        PREFECT_LOGGING_EXTRA_LOGGERS="recfunnel", PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW="ignore"
    ):
        if url := os.environ.get("PREFECT_API_URL"):
            yield lambda: url
        else:
            home = project.folder("prefect")
            with environment.defaults(PREFECT_HOME=str(home)), prefect_server.start(home) as server:
                yield server.wait_for_url


@contextmanager
def _connected_to(url: str) -> Iterator[None]:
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
