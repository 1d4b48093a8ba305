"""Making versions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_project
from recfunnel.components.errors import UserError

if TYPE_CHECKING:
    from recfunnel.flows.outcome import Outcome
    from recfunnel.flows.tuning.results import Tuning


def train(config: str | Path = DEFAULT_CONFIG, *, accept_data: bool = False, full: bool = False) -> Outcome:
    """Train a version and put it through the gates, unless the same data and settings have already made one.

    `accept_data` takes data that differs from the last good run's as the new baseline. `full` starts from
    random weights where a routine retrain would start from the champion's.
    """
    from recfunnel.flows.running import launch

    return launch.train(open_project(config), accept_data=accept_data, full=full)


@contextmanager
def shared_server(config: str | Path = DEFAULT_CONFIG) -> Iterator[None]:
    """The calls of `train` within the block use one Prefect server, and do not start one each."""
    from recfunnel.flows.running import launch

    with launch.prefect_api(open_project(config)):
        yield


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
