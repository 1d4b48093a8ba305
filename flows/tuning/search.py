"""Tunes one stage after another, and writes each improvement to the config as soon as it is found."""

import logging
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice

import optuna

from recfunnel.components import steps
from recfunnel.components.durations import MINUTE
from recfunnel.components.errors import Outage, UserError
from recfunnel.components.job import Job
from recfunnel.components.learning import device
from recfunnel.flows import tracking
from recfunnel.flows.dataset import with_log
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from recfunnel.flows.tuning import settings
from recfunnel.flows.tuning.results import Change, Tuning
from recfunnel.flows.tuning.space import STAGES, Stage
from recfunnel.flows.tuning.study import FAILED, ModelStudy
from recfunnel.flows.tuning.trial import OutOfTime, Trial, run_trial
from recfunnel.flows.validation import validate
from recfunnel.validations.data import DataReport

logger = logging.getLogger(__name__)


def tune(project: Project, deadline: float, trials: int | None, stages: Sequence[Stage] = STAGES) -> Tuning:
    """`deadline` is on the clock of `time.monotonic`."""
    device.require(project.config.compute.device)
    settings.require_writable(project.config_path)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with project.lock("training"):
        project = Project.open(project.config_path)  # Another tuning may have held the lock.
        search = _Search(project, deadline, trials)
        try:
            registry, job = Registry(project), Job(search.scratch / "base", project.config, tracking.report_progress)
            with tracking.active(registry, *_read_data(registry, job)), suppress(OutOfTime):
                logger.info("Build features")
                steps.build_features(job)
                steps.draw_samples(job)
                for stage in stages:
                    job = search.tune(stage, job)
        except KeyboardInterrupt:
            return search.result(stages, interrupted=True)
        finally:
            shutil.rmtree(search.scratch)
        return search.result(stages, interrupted=False)


def _read_data(registry: Registry, job: Job) -> tuple[str, DataReport]:
    """Returns the new run's id. The log is left on disk alone, so that no trial shares the memory with it."""
    export, report = validate(registry.project)
    dataset = with_log(registry.project, export)
    dataset.save(job.dataset_folder)
    return tracking.new_run(registry, dataset, "tune"), report


class _Search:
    def __init__(self, project: Project, deadline: float, trials: int | None) -> None:
        self._project, self._deadline, self._trials = project, deadline, trials
        self._studies: dict[str, ModelStudy] = {}
        self._tuned: set[str] = set()
        self._written: dict[str, float] = {}
        shutil.rmtree(project.folder("trials"))  # A killed tuning leaves its files behind.
        self.scratch = project.folder("trials")

    def tune(self, stage: Stage, base: Job) -> Job:
        """Returns the job of the best trial, for the next stage to build on."""
        began = time.monotonic()
        if began > self._deadline:
            raise OutOfTime
        logger.info("Tune %s", stage.name)
        best = self._run(stage, base, 0, {})
        seconds = stage.time_given(self._deadline - began, trial_seconds=time.monotonic() - began)
        studies = {model: ModelStudy(stage.models[model], base.config, score) for model, score in best.scores.items()}
        self._studies |= studies
        if not studies:  # The config leaves this stage no model to train.
            self._tuned.add(stage.name)
            return best.job
        for number in islice(count(), 1, self._trials):
            spent = time.monotonic() - began
            if spent + spent / number > seconds:
                logger.info("  No time for another trial, which takes about %.1f minutes", spent / number / MINUTE)
                break
            best = self._challenge(best, stage, base, number, studies)
            self._tuned.add(stage.name)
        return best.job

    def result(self, stages: Sequence[Stage], *, interrupted: bool) -> Tuning:
        was = partial(settings.value_of, self._project.config)
        return Tuning(
            models={name: study.result() for name, study in self._studies.items()},
            changes={key: Change(was(key), now) for key, now in self._written.items() if now != was(key)},
            untuned=[stage.name for stage in stages if stage.name not in self._tuned],
            interrupted=interrupted,
        )

    def _challenge(self, best: Trial, stage: Stage, base: Job, number: int, studies: dict[str, ModelStudy]) -> Trial:
        """One trial for all of the stage's models. Returns the winner, and deletes the loser's files."""
        asked = {model: study.ask() for model, study in studies.items()}
        try:
            trial = self._run(stage, base, number, {k: v for own in asked.values() for k, v in own.items()})
        except Outage:
            raise
        except UserError as error:  # Trial 0 passed on the same data, so the settings are at fault.
            logger.info("  %s-%d failed: %s", stage.name, number, error)
            for study in studies.values():
                study.tell(FAILED)
            return best
        for model, study in studies.items():
            if study.tell(trial.scores[model]):
                self._write(asked[model])
        first = next(iter(studies))
        if trial.scores[first] > best.scores[first]:
            best, trial = trial, best
        shutil.rmtree(trial.job.folder)
        return best

    def _run(self, stage: Stage, base: Job, number: int, tried: settings.Settings) -> Trial:
        return run_trial(stage, base, tried, self.scratch / f"{stage.name}-{number}", self._deadline)

    def _write(self, better: settings.Settings) -> None:
        """Only what differs, so that a setting left at its default stays out of the file."""
        in_file = settings.applied(self._project.config, self._written)
        changed = {key: value for key, value in better.items() if value != settings.value_of(in_file, key)}
        settings.write(self._project.config_path, changed)
        self._written |= changed
