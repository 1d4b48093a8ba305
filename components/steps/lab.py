"""What a step that trains has at hand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.random import Generator
from torch import nn

from recfunnel.components.config import Config
from recfunnel.components.config.models import Learning
from recfunnel.components.evaluation.holdout import HeldOutLists, HeldOutSlates
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.schema import Schema
from recfunnel.components.job import Job
from recfunnel.components.learning import ranks
from recfunnel.components.learning.loop import Course, Trainer, fit
from recfunnel.components.learning.weights import checkpoint
from recfunnel.components.rank.clicks import ClickCourse, ClickModel
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.rank.teacher import Teacher
from recfunnel.components.rank.teacher_training import TeacherCourse
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.labelled import LabelledLists, likely_requests
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.steps.budget import Budget

_STUDENT_EPOCHS = 3
_NOISE = {"teacher": 0.015}  # How far its validation score moves between epochs that are as good.
_EVENTS_PER_LIST = 10
_LIST_LIMITS = (1000, 90_000)
_EPOCHS_PER_PASS = 3
_WARM_PACE = 0.3  # At full pace, a few days' events undo what the whole log taught.
_WARM_LIST_SHARE = 0.15


@dataclass(frozen=True)
class Lab:
    job: Job
    config: Config
    corpus: Corpus
    samples: Samples
    rng: Generator

    @classmethod
    def open(cls, job: Job, step: str) -> Self:
        corpus, rng = job.corpus(), job.seeded(step if ranks.is_first() else f"{step} on rank {ranks.number()}")
        return cls(job, job.config, corpus, job.samples(corpus), rng)

    @property
    def schema(self) -> Schema:
        return self.corpus.schema

    @cached_property
    def inherited(self) -> dict[str, int]:
        """The choices of the version that a warm start begins with, whose models the step "features" has left."""
        return self.job.choices("features")

    @property
    def is_warm(self) -> bool:
        return bool(self.inherited)

    @cached_property
    def held_lists(self) -> HeldOutLists:
        return HeldOutLists(self.corpus, self.config.serving.exclude)

    @cached_property
    def held_slates(self) -> HeldOutSlates:
        return HeldOutSlates(self.corpus)

    def trainer(self, stage: str, model: nn.Module, **changes: float) -> Trainer:
        """With the settings of the config's section `stage`."""
        return Trainer(model, self._settings(stage).model_copy(update=changes), self.config.compute.device)

    def budget(self, stage: str) -> Budget:
        """A config that sets `max_epochs` gets whole epochs. The student's lists are few enough already."""
        if epochs := self._settings(stage).max_epochs:
            return Budget(epochs)
        return Budget(_STUDENT_EPOCHS) if stage == "student" else Budget.of(stage, self.samples)

    def fit(self, stage: str, model: nn.Module, course: Course, validate: Callable[[], float]) -> int:
        """Returns the epochs that validation chose."""
        if self.is_warm:
            return self.rehearse(stage, model, course)
        progress, noise = partial(self.job.report, stage), _NOISE.get(stage, 0.0)
        with checkpoint(model, self.job.folder) as best:
            return fit(self.trainer(stage, model), course, self.budget(stage).epochs, validate, progress, best, noise)

    def rehearse(self, stage: str, model: nn.Module, course: Course) -> int:
        """A warm start's gentle passes. Its slice is too small to choose by, so the inherited epochs stand."""
        epochs = self.inherited.get(stage, _STUDENT_EPOCHS)
        loss = self.trainer(stage, model).cool_down(course, passes(epochs), _WARM_PACE)
        self.job.report(stage, 1, {"loss": loss})
        return epochs

    def recall_course(self, model: FactorizationMachine) -> Course:
        return self.budget("recall").cut(RecallCourse(model, self.samples, self.config, self.rng))

    def teacher_course(self, model: Teacher) -> Course:
        return self.budget("teacher").cut(TeacherCourse(model, self.samples, self.config, self.rng))

    def click_course(self, model: ClickModel) -> Course:
        return self.budget("clicks").cut(ClickCourse(model, self.samples, self.rng, self.config.clicks.use_position))

    def recaller(self, recall: FactorizationMachine) -> Recaller:
        return Recaller.build(recall, self.samples.timeline.snapshot, self.config)

    @property
    def list_count(self) -> int:
        count = np.clip(len(self.samples.timeline.outcomes.items) // _EVENTS_PER_LIST, *_LIST_LIMITS)
        return int(count * (_WARM_LIST_SHARE if self.is_warm else 1))

    def label(self, recaller: Recaller, ranker: Ranker) -> LabelledLists:
        requests = likely_requests(self.samples.timeline, self.list_count, self.rng)
        return ranks.agreed(lambda: LabelledLists.mine(requests, recaller, ranker, self.rng, self.job.workers))

    def _settings(self, stage: str) -> Learning:
        settings: Learning = getattr(self.config, stage)
        return settings


def passes(epochs: int) -> int:
    """How often to go over the newest events, for a model whose whole training took `epochs`."""
    return max(round(epochs / _EPOCHS_PER_PASS), 1)
