"""Hard negatives: what recall finds and the ranker turns down."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recfunnel.components.arrays import Ints
from recfunnel.components.knobs import K
from recfunnel.components.learning.layers import tensor
from recfunnel.components.learning.losses import listwise
from recfunnel.components.learning.towers import present_scores
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.sampling.samples import shuffled_batches

_ORDINARY_WEIGHT = 0.5


@dataclass(frozen=True)
class MiningCourse:
    """The ranker's softmax over the mined candidates, plus the ordinary loss on as many clicks."""

    ordinary: RecallCourse
    lists: LabelledLists

    def batches(self) -> list[Ints]:
        return shuffled_batches(np.arange(len(self.lists)), self.ordinary.rng, largest=256)

    def loss(self, batch: Ints) -> Tensor:
        ordinary, items = self.ordinary, self.lists.items[batch]
        scores = present_scores(
            ordinary.model, self.lists.query(ordinary.samples.timeline.snapshot, batch), items
        )
        mined = listwise(scores, tensor(self.lists.relevance[batch]), torch.from_numpy(items > 0))
        clicks = ordinary.rng.integers(len(ordinary.samples.positives), size=len(batch))
        return K("minew", 1.0) * mined + _ORDINARY_WEIGHT * ordinary.loss(clicks)
