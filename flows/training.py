"""One training's inputs and progress, kept on disk so that a killed one goes on after its last finished step."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from recfunnel.components.bundle import Bundle
from recfunnel.components.config.recipe import recipe_of
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import Outage, UserError
from recfunnel.components.job import Job
from recfunnel.components.warm.start import NEW_REQUESTS
from recfunnel.flows import release, sharing, tracking
from recfunnel.flows.dataset import with_log
from recfunnel.flows.outages import is_outage
from recfunnel.flows.project import Project, replace_text
from recfunnel.flows.ranks.leading import Step, on_ranks
from recfunnel.flows.registry import Registry, Version
from recfunnel.flows.tasks import name_of, step
from recfunnel.serving.lineup import CHAMPION

logger = logging.getLogger(__name__)

_JOB = "job"
_PROGRESS = "progress.json"
_LOG_KEEPS_SECONDS = 6 * 3600


class _Progress(BaseModel):
    fingerprint: str
    start: Path | None
    read_at: float
    began_at: float = Field(default_factory=time.time)
    run_id: str | None = None
    finished: list[str] = []


@dataclass(frozen=True)
class Training:
    registry: Registry
    job: Job
    progress: _Progress
    is_resumed: bool

    @property
    def fingerprint(self) -> str:
        return self.progress.fingerprint

    @property
    def run_id(self) -> str | None:
        """In MLflow. None if there is nothing to train, as these inputs have already made a version."""
        return self.progress.run_id

    @property
    def version(self) -> Version:
        version = self.registry.find(self.fingerprint)
        assert version, "only once it is registered"
        return version

    def once[**P](self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """A step that leaves its results in files, unless an earlier attempt finished it."""
        name = name_of(function)
        if name in self.progress.finished:
            logger.info("%s: done before", name.capitalize())
            return
        step(function, *args, **kwargs)
        self.progress.finished.append(name)
        self.save()

    def learn(self, function: Step, job: Job) -> None:
        self.once(on_ranks(function, self.registry.project.output("ranks")), job)

    def save(self) -> None:
        replace_text(self.job.folder / _PROGRESS, self.progress.model_dump_json())
        _publish(self.registry.project)

    @contextmanager
    def until_done(self) -> Iterator[None]:
        """A stop, an outage or a first failure keeps the files. A second failure does not: they may be its cause."""
        try:
            yield
        except Exception as error:
            if self.is_resumed and not is_outage(error):
                _discard(self.registry.project)
            raise
        _discard(self.registry.project)


def read_log(registry: Registry, export: Dataset, *, full: bool) -> Training:
    """Add the event log to the files, and resume the unfinished training if its inputs are the same.

    A live site's log never stops growing, so for some hours it is read as that training saw it.
    """
    project = registry.project
    warm = None if full else _warm_start(registry)
    job = Job(sharing.fetch(project, _JOB), project.config, tracking.report_progress, warm)
    start = warm.relative_to(project.state) if warm and warm.is_relative_to(project.state) else warm  # On any machine.
    stored = job.folder / _PROGRESS
    earlier = _Progress.model_validate_json(stored.read_bytes()) if stored.exists() else None
    is_recent = earlier and time.time() - earlier.began_at < _LOG_KEEPS_SECONDS
    for read_at in [earlier.read_at, None] if earlier and is_recent else [None]:
        dataset = with_log(project, export, read_at)
        fingerprint = _fingerprint(registry, dataset, full)
        if earlier and (earlier.fingerprint, earlier.start) == (fingerprint, start):
            logger.info("  Resuming the unfinished training")
            return Training(registry, job, earlier, is_resumed=True)

    if earlier and earlier.run_id:
        tracking.abandon(registry, earlier.run_id)
    _discard(project)
    progress = _Progress(fingerprint=fingerprint, start=start, read_at=dataset.read_at)
    training = Training(registry, job, progress, is_resumed=False)
    if registry.find(fingerprint) is None:
        dataset.save(job.dataset_folder)
        progress.run_id = tracking.new_run(registry, dataset)
        training.save()
    return training


def _fingerprint(registry: Registry, dataset: Dataset, full: bool) -> str:
    """Asked for in `full`, a training is another than one of the same inputs that started warm."""
    plain = release.fingerprint_of(dataset, registry.project.config)
    known, afresh = registry.find(plain), f"{plain}-full"
    if registry.find(afresh) or (full and known and NEW_REQUESTS in registry.evaluation(known).choices):
        return afresh
    return plain


def _warm_start(registry: Registry) -> Path | None:
    """A routine retrain, which has the champion's recipe, starts from the champion's weights."""
    if champion := registry.aliased(CHAMPION):
        try:
            if recipe_of(registry.config(champion)) == recipe_of(registry.project.config):
                Bundle.load(folder := registry.original_folder(champion))  # To see that it is whole.
                return folder
        except Outage:
            raise
        except UserError as error:  # A new version is the cure for a damaged one.
            logger.warning("  %s", error)
    return None


def _discard(project: Project) -> None:
    """The record goes first, so that it never speaks for files that are gone."""
    (project.state / _JOB / _PROGRESS).unlink(missing_ok=True)
    shutil.rmtree(project.state / _JOB, ignore_errors=True)
    _publish(project)


def _publish(project: Project) -> None:
    """A restart of the database need not end a training, unless another machine has taken it over."""
    project.lock("training").confirm(retake=True)
    sharing.publish(project, _JOB)
