"""Making versions."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_project
from recfunnel.components.errors import UserError

if TYPE_CHECKING:
    from recfunnel.flows.outcome import Outcome
    from recfunnel.flows.tuning.results import Tuning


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
