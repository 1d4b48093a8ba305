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
from recfunnel.components.learning.loop import Course, Trainer, fit
from recfunnel.components.rank.clicks import ClickCourse, ClickModel
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.sampling.labelled import LabelledLists, likely_requests
from recfunnel.components.sampling.samples import Samples

# How many samples each model may see, over all its epochs. It bounds the time that a large log takes.
_BUDGETS = {"recall": 4_000_000, "teacher": 16_000_000, "clicks": 4_000_000}
_EPOCH_LIMITS = (2, 24)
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
        corpus = job.corpus()
        return cls(job, job.config, corpus, job.samples(corpus), job.seeded(step))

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

    def fit(self, stage: str, model: nn.Module, course: Course, validate: Callable[[], float], samples: int = 0) -> int:
        """Train by the settings of the config's section `stage`, and return the epochs that validation chose."""
        if self.is_warm:
            return self.rehearse(stage, model, course)
        settings: Learning = getattr(self.config, stage)
        limit = int(np.clip(_BUDGETS[stage] // samples, *_EPOCH_LIMITS)) if samples else _STUDENT_EPOCHS
        progress, noise = partial(self.job.report, stage), _NOISE.get(stage, 0.0)
        return fit(model, course, settings, settings.max_epochs or limit, validate, progress, noise)

    def rehearse(self, stage: str, model: nn.Module, course: Course) -> int:
        """A warm start's gentle passes. Its slice is too small to choose by, so the inherited epochs stand."""
        epochs = self.inherited.get(stage, _STUDENT_EPOCHS)
        loss = Trainer(model, getattr(self.config, stage)).cool_down(course, passes(epochs), _WARM_PACE)
        self.job.report(stage, 1, {"loss": loss})
        return epochs

    def click_course(self, model: ClickModel) -> ClickCourse:
        return ClickCourse(model, self.samples, self.rng, self.config.clicks.use_position)

    def recaller(self, recall: FactorizationMachine) -> Recaller:
        return Recaller.build(recall, self.samples.timeline.snapshot, self.config)

    @property
    def list_count(self) -> int:
        count = np.clip(len(self.samples.timeline.outcomes.items) // _EVENTS_PER_LIST, *_LIST_LIMITS)
        return int(count * (_WARM_LIST_SHARE if self.is_warm else 1))

    def label(self, recaller: Recaller, ranker: Ranker) -> LabelledLists:
        requests = likely_requests(self.samples.timeline, self.list_count, self.rng)
        return LabelledLists.mine(requests, recaller, ranker, self.rng)


def passes(epochs: int) -> int:
    """How often to go over the newest events, for a model whose whole training took `epochs`."""
    return max(round(epochs / _EPOCHS_PER_PASS), 1)
