"""Teaching the student from the frozen ranker."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from recfunnel.components.arrays import Ints
from recfunnel.components.config import Config
from recfunnel.components.knobs import K
from recfunnel.components.learning.layers import tensor
from recfunnel.components.learning.losses import listwise
from recfunnel.components.learning.towers import present_scores
from recfunnel.components.prerank.student import Student
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.sampling.samples import Samples, shuffled_batches


@dataclass(frozen=True)
class StudentCourse:
    """The ranker's softmax over recall's candidates."""

    model: Student
    lists: LabelledLists
    samples: Samples
    config: Config
    rng: Generator

    def batches(self) -> list[Ints]:
        return shuffled_batches(np.arange(len(self.lists)), self.rng, largest=256)

    def loss(self, batch: Ints) -> Tensor:
        lists = self.lists
        items = lists.items[batch]
        scores = present_scores(self.model, lists.query(self.samples.timeline.snapshot, batch), items)
        judged = torch.from_numpy((items > 0) & ~lists.repeats[batch])
        t = K("temp", 1.0)
        return listwise(scores / t, tensor(lists.scores[batch]) / t, judged) * K("sscale", 1.0)
