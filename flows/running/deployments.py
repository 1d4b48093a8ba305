"""The four Prefect flows. Each run is a process of its own, so only those that need torch import it.

Prefect's UI shows the docstrings.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from prefect import Flow, State, flow
from prefect.client.schemas.objects import FlowRun
from prefect.runtime import flow_run as this_run

from recfunnel.components.config import Config
from recfunnel.components.data.times import parse_time
from recfunnel.components.errors import without_passwords
from recfunnel.components.log.store import EventLog, LogUnavailable
from recfunnel.flows.catching_up import catch_up
from recfunnel.flows.claims import claim
from recfunnel.flows.gates import promotion
from recfunnel.flows.locks import Lock
from recfunnel.flows.outcome import Outcome
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from recfunnel.flows.running import notifications

logger = logging.getLogger(__name__)


def report_end(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    faults = [] if state.is_completed() else [f"{flow.name} {state.type.value.lower()}. {state.message}"]
    faults = list(map(without_passwords, faults))
    if flow_run.deployment_id:  # For the terminal of `recfunnel up`.
        print(f"{datetime.now():%Y-%m-%d %H:%M:%S} ", *faults or [f"{flow.name} completed."], flush=True)
    if (config_path := Path(flow_run.parameters["config_path"])).is_file():
        unread = Config.model_construct()  # The config may be what failed.
        notifications.of_trouble(Project(config_path, unread), flow.name, *faults)


reported = flow(on_completion=[report_end], on_failure=[report_end], on_crashed=[report_end])


@reported
def train(config_path: Path, accept_data: bool = False, full: bool = False) -> Outcome | None:
    """Train a version and put it through the gates.

    Args:
        config_path: The project's recfunnel.toml.
        accept_data: Take data that differs from the last good run's as the new baseline.
        full: Start from random weights, not from the champion's.
    """
    from recfunnel.flows.train import train

    def work(project: Project) -> Outcome:
        with project.lock("training"):
            registry = Registry(Project.open(config_path))  # A tuning may have held the lock.
            claim(registry)
            if _is_scheduled():
                registry = Registry(replace(project, config=promotion.scheduled_config(registry)))
            _finish_forgetting(project)
            return train(registry, accept_data=accept_data, full=full)

    return _run(config_path, work)


@reported
def refresh(config_path: Path) -> None:
    """Bring the live versions' histories, trends, items and indexes up to date.

    Args:
        config_path: The project's recfunnel.toml.
    """
    from recfunnel.flows.refresh import refresh

    _run(config_path, refresh)


@reported
def gate(config_path: Path, at: str | float | None = None) -> None:
    """Take one look at the running experiment, and promote or roll back if it says so.

    Args:
        config_path: The project's recfunnel.toml.
        at: The time of the look, in epoch seconds or ISO 8601.
    """
    _run(config_path, partial(_look, at=parse_time(at) if at else None))


@reported
def guardrails(config_path: Path) -> None:
    """Roll back a challenger that fails requests or is too slow.

    Args:
        config_path: The project's recfunnel.toml.
    """
    _run(config_path, partial(_look, guardrails_only=True))


def lock_of(project: Project, flow_name: str) -> Lock:
    """A run holds it while it works."""
    return project.lock(f"flow-{flow_name}")


def _finish_forgetting(project: Project) -> None:
    """It holds up writers, and a training's hour is the one chosen for heavy work."""
    try:
        with EventLog(project.log_url) as log:
            log.finish_forgetting()
    except LogUnavailable as error:
        logger.warning("%s", error)


def _look(project: Project, at: float | None = None, *, guardrails_only: bool = False) -> None:
    for decision in promotion.look(Registry(project), at, guardrails_only=guardrails_only):
        logger.info("%s", decision)


def _run[R](config_path: Path, work: Callable[[Project], R]) -> R | None:
    """Scheduled runs do not queue up: one that finds the last still going is skipped."""
    logging.getLogger("recfunnel").setLevel(logging.INFO)
    project = Project.open(config_path)
    name = str(this_run.flow_name)
    with lock_of(project, name).if_free() as is_alone:
        if _is_scheduled() and not is_alone:
            skipped = f"A run of {name} was skipped, as an earlier one is still going. If that hangs, cancel it."
            logger.warning(skipped)
            notifications.of_trouble(project, f"{name}-skipped", skipped)
            return None
        result = work(project)
    notifications.of_trouble(project, f"{name}-skipped")
    registry = Registry(project)
    notifications.of_decisions(project, registry.decisions())
    catch_up(registry)
    return result


def _is_scheduled() -> bool:
    return "auto-scheduled" in this_run.tags
