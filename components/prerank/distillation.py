"""The ways in which a student learns from the ranker."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from recfunnel.components.arrays import Ints
from recfunnel.components.candidates import Candidates
from recfunnel.components.config.models import DistillationSettings
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning import losses
from recfunnel.components.learning.device import on, placed
from recfunnel.components.learning.layers import tensor
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.clicks import ClickCourse, ClickModel, Impressions, slate_batches
from recfunnel.components.recall.retriever import Retriever
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.sampling.samples import Samples, shuffled_batches

_BATCH = 256
_PAIRED_TOP = 8
_IMPRESSIONS_PER_LIST = 2


@dataclass(frozen=True)
class ImpressionCourse:
    """(1 - λ) · BCE(click, student) + λ · L_d(teacher, student), with a frozen teacher or the logged scores."""

    student: Student
    teacher: ClickModel
    retriever: Retriever
    samples: Samples
    settings: DistillationSettings
    rng: Generator

    def batches(self) -> list[Ints]:
        return slate_batches(self.samples, self.rng)

    def loss(self, batch: Ints) -> Tensor:
        shown = Impressions.of(self.samples, batch, self.rng)
        if self.settings.scores == "log":
            taught = tensor(self.samples.timeline.outcomes.scores[shown.rows]).logit(eps=1e-6)
        else:
            with torch.no_grad(), on("cpu"):  # Where the frozen models stay.
                logits = self.teacher.forward(shown.query, shown.items, shown.query.crosses(shown.items))
            taught = tensor(logits.numpy())
        return self.learn(shown, taught, self.settings.teacher_share)

    def learn(self, shown: Impressions, taught: Tensor, teacher_share: float) -> Tensor:
        """`taught` holds the teacher's logits, or NaN where it has none. No gradient reaches it."""
        present, scored = tensor(shown.present), tensor(shown.present) * ~taught.isnan()
        taught, (scale, shift) = taught.detach().nan_to_num(), self.student.to_clicks
        with on("cpu"):
            candidates = self.retriever.score(shown.query, shown.items)
        total = torch.zeros(())
        for weight, scores in self.student.outputs(shown.query, candidates):
            logits = scores * scale + shift
            hard = losses.binary_cross_entropy(logits, tensor(shown.clicked), present)
            if self.settings.soft_loss == "bce":
                soft = losses.binary_cross_entropy(logits, taught.sigmoid(), scored)
            else:
                soft = losses.centred_squares(logits, taught, scored)
            total = total + weight * ((1 - teacher_share) * hard + teacher_share * soft)
        return total


class JointCourse:
    """The click model and the student learn at once. The student heeds it only after a warm-up."""

    def __init__(self, teacher: ClickCourse, student: ImpressionCourse) -> None:
        self._teacher, self._student, self._steps = teacher, student, count()

    def batches(self) -> list[Ints]:
        return self._teacher.batches()

    def loss(self, batch: Ints) -> Tensor:
        settings, shown = self._student.settings, Impressions.of(self._teacher.samples, batch, self._teacher.rng)
        teacher_loss, logits = self._teacher.learn(shown)
        share = settings.teacher_share if next(self._steps) >= settings.warm_up_steps else 0.0
        return teacher_loss + self._student.learn(shown, logits, share)


@dataclass(frozen=True)
class CandidateCourse:
    """The frozen ranker's order of recall's candidates, shown or not, plus a little of the loss on impressions."""

    student: Student
    lists: LabelledLists
    samples: Samples
    impressions: ImpressionCourse | None
    settings: DistillationSettings
    rng: Generator

    def batches(self) -> list[Ints]:
        return shuffled_batches(np.arange(len(self.lists)), self.rng, _BATCH)

    def loss(self, batch: Ints) -> Tensor:
        total = self._order_loss(self.lists.query(self.samples.timeline.snapshot, batch), self.lists.candidates(batch))
        slates = self.samples.slates
        if self.impressions and self.settings.impression_weight and len(slates):
            wanted = _IMPRESSIONS_PER_LIST * len(batch) * len(slates) // len(slates.outcomes) + 1
            drawn = self.rng.integers(len(slates), size=wanted)
            total = total + self.settings.impression_weight * self.impressions.loss(drawn)
        return total

    def _order_loss(self, query: Query, candidates: Candidates) -> Tensor:
        judged = placed((candidates.items > 0) & ~candidates.bypassing())
        taught, total = tensor(candidates.scores), torch.zeros(())
        for weight, scores in self.student.outputs(query, candidates):
            if self.settings.method == "pairs":
                total = total + weight * top_against_bottom(scores, taught, judged, self.settings)
            else:
                total = total + weight * losses.listwise(scores, taught, judged)
        return total


def top_against_bottom(scores: Tensor, taught: Tensor, judged: Tensor, settings: DistillationSettings) -> Tensor:
    """Pairs each of the teacher's top few with each of its lower half."""
    order = torch.where(judged, taught, losses.MASKED).argsort(dim=1, descending=True)
    scores, ranks, halves = scores.gather(1, order), placed(np.arange(order.shape[1])), judged.sum(1, keepdim=True) / 2
    bottom = torch.where((ranks >= halves) & judged.gather(1, order), scores, losses.MASKED)
    weights = (ranks < halves)[:, :_PAIRED_TOP] / _PAIRED_TOP
    return losses.pairwise(scores[:, :_PAIRED_TOP], bottom, weights, settings.pair_loss)
