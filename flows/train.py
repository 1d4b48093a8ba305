"""The training flow: from the user's files to a registered and packaged version."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from prefect import Task, flow
from prefect.cache_policies import NO_CACHE

from recfunnel.components import steps
from recfunnel.flows import release, tracking
from recfunnel.flows.outcome import Outcome
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from recfunnel.flows.validation import validate

logger = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")


@flow(name="train")
def train(config_path: Path) -> Outcome:
    project = Project.open(config_path)
    registry = Registry(project)
    with project.lock("training"):
        dataset, report = step(validate, project)
        fingerprint = release.fingerprint_of(dataset, project.config)
        version = known = registry.find(fingerprint)
        if version is None:
            with tracking.tracked_job(registry, dataset, report) as job:
                step(steps.build_features, job)
                step(steps.draw_samples, job)
                step(steps.train_recall, job)
                step(steps.train_teacher, job)
                step(steps.distil_student, job)
                step(steps.mine_negatives, job)
                evaluation = step(steps.evaluate, job)
                step(steps.refit, job)
                bundle = step(steps.write_bundle, job)
                version = step(tracking.register, registry, bundle, evaluation, fingerprint)
        step(release.build_bento, registry, version)
        step(registry.promote_if_first, version)
        return Outcome.of(registry, version, is_new=known is None)


def step(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Run a plain function as a Prefect task. Steps pass files, which Prefect's cache cannot see."""
    name = function.__name__.replace("_", " ")
    logger.info(name.capitalize())
    return Task(function, name=name, cache_policy=NO_CACHE)(*args, **kwargs)
