"""The verbs of the command line, for Python. Each imports only what it needs, when it is called."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.components.errors import UserError

if TYPE_CHECKING:
    from recfunnel.components.funnel import Funnel
    from recfunnel.flows.outcome import Outcome
    from recfunnel.flows.project import Project
    from recfunnel.flows.registry import Registry, Status
    from recfunnel.flows.tuning.results import Tuning
    from recfunnel.validations.data import DataReport

DEFAULT_CONFIG = Path("recfunnel.toml")


def validate(config: str | Path = DEFAULT_CONFIG) -> DataReport:
    """Check the data. The report says whether it passed."""
    project = open_project(config)
    from recfunnel.validations.data import validate_data

    return validate_data(project.config, project.root)


def train(config: str | Path = DEFAULT_CONFIG) -> Outcome:
    """Run the training flow, unless the same data and settings have already made a version."""
    from recfunnel.flows import launch

    return launch.train(open_project(config))


def tune(config: str | Path = DEFAULT_CONFIG, *, minutes: float, trials: int | None = None) -> Tuning:
    """Search for better settings and write them to the config. Ctrl-C ends the search and returns its result.

    `trials` limits the trials of each stage, that of the current settings included.
    """
    if not minutes > 0 or (trials is not None and trials < 2):
        raise UserError("Tuning needs more than 0 minutes and at least 2 trials.")
    deadline = time.monotonic() + 60 * minutes
    project = open_project(config)
    from recfunnel.flows.tuning import search

    return search.tune(project, deadline, trials)


def load(config: str | Path = DEFAULT_CONFIG, version: int | None = None) -> Funnel:
    """The funnel of that version, or else of the champion."""
    registry = open_registry(config)
    bundle = registry.bundle_folder(registry.get(version))
    from recfunnel.components.funnel import Funnel

    return Funnel.load(bundle)


def status(config: str | Path = DEFAULT_CONFIG) -> Status:
    return open_registry(config).status()


def promote(version: int, config: str | Path = DEFAULT_CONFIG) -> None:
    """Make that version the champion."""
    open_registry(config).promote(version, "by hand")


def rollback(config: str | Path = DEFAULT_CONFIG) -> int:
    """Restore the previous champion, and return its number."""
    return open_registry(config).roll_back("by hand")


def open_project(config: str | Path) -> Project:
    from recfunnel.flows.project import Project

    return Project.open(config)


def open_registry(config: str | Path) -> Registry:
    project = open_project(config)
    from recfunnel.flows.registry import Registry

    return Registry(project)
