"""How many samples each model may see, over all its epochs. It bounds the time that a large log takes."""

import math
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from recfunnel.components.arrays import Ints
from recfunnel.components.learning.loop import Course
from recfunnel.components.sampling.samples import Samples

_BUDGETS = {"recall": 4_000_000, "teacher": 16_000_000, "clicks": 4_000_000}
_CEILINGS = _BUDGETS | {"recall": 16_000_000}  # To see a large log twice: each of its items needs clicks to learn from.
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 24


@dataclass(frozen=True)
class Budget:
    """At most `epochs`, each of which takes a `share` of its batches."""

    epochs: int
    share: float = 1.0

    @classmethod
    def of(cls, stage: str, samples: Samples) -> Self:
        positives, impressions = samples.positives, samples.slates.outcomes
        counted = {"recall": positives.requests, "teacher": positives.items, "clicks": impressions}
        count = max(len(counted[stage]), 1)
        epochs = min(max(_BUDGETS[stage] // count, _FEWEST_EPOCHS), _MOST_EPOCHS)
        return cls(epochs, min(_CEILINGS[stage] / (epochs * count), 1))

    def cut(self, course: Course) -> Course:
        return _Abridged(course, self.share)


@dataclass(frozen=True)
class _Abridged:
    whole: Course
    share: float

    def batches(self) -> list[Ints]:
        batches = self.whole.batches()
        return batches[: math.ceil(self.share * len(batches))]

    def loss(self, batch: Ints) -> Tensor:
        return self.whole.loss(batch)
