"""One training of a stage, in a folder and an MLflow run of its own."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import mlflow

from recfunnel.components.job import Job
from recfunnel.flows import tracking
from recfunnel.flows.tuning.settings import Settings, applied, value_of
from recfunnel.flows.tuning.space import Stage
from recfunnel.flows.tuning.study import FAILED

logger = logging.getLogger(__name__)


class OutOfTime(Exception):
    """An epoch ended after the deadline."""


@dataclass(frozen=True)
class Trial:
    job: Job
    scores: dict[str, float]
    """The best validation score of each model that was trained, which is that of the weights it kept."""


def run_trial(stage: Stage, base: Job, settings: Settings, folder: Path, deadline: float) -> Trial:
    """Run the stage's step with other settings, on what the earlier steps left in `base`."""
    scores: dict[str, float] = {}

    def report(model: str, step: int, metrics: Mapping[str, float]) -> None:
        tracking.log_curves(model, step, metrics)
        if model in stage.models:
            scores[model] = max(scores.get(model, FAILED), metrics["validation"])
        if time.monotonic() > deadline:
            raise OutOfTime

    job = Job(folder, applied(base.config, settings), report)
    folder.mkdir(parents=True)
    for result in base.folder.iterdir():
        (folder / result.name).symlink_to(result)
    params = {key: value_of(job.config, key) for dials in stage.models.values() for key in dials}
    with tracking.nested_run(folder.name, params):
        stage.step(job)
        mlflow.log_metrics({f"{model}/score": score for model, score in scores.items()})
    logger.info("  %s: %s", folder.name, ", ".join(f"{name} {score:.4f}" for name, score in scores.items()))
    return Trial(job, scores)
