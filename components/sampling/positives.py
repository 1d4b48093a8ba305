"""The clicks that the relevance models learn to predict."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Floats, Ints, Stored, offsets_of
from recfunnel.components.features.timeline import Outcomes

_MAX_PER_REQUEST = 32


@dataclass(frozen=True)
class Positives(Stored):
    """Request `requests[i]` of a timeline has the positives `items[offsets[i]:offsets[i + 1]]`."""

    requests: Ints
    offsets: Ints
    items: Ints

    def __len__(self) -> int:
        return len(self.requests)

    @classmethod
    def of(cls, outcomes: Outcomes, rows: Ints) -> Self:
        """The clicks among `rows`, which are in rising order."""
        rows = rows[outcomes.clicked[rows]]
        requests, groups = np.unique(outcomes.requests[rows], return_inverse=True)
        return cls(requests, offsets_of(groups, len(requests)), outcomes.items[rows])

    def draw(self, samples: Ints, rng: Generator) -> tuple[Ints, Floats]:
        """Items and their weights, [samples, positives].

        A large basket gives a part of itself each time, and weighs the square root of that part's size.
        """
        counts = (self.offsets[samples + 1] - self.offsets[samples])[:, None]
        columns = np.arange(min(counts.max().item(), _MAX_PER_REQUEST))
        present = columns < counts
        items = self.items[self.offsets[samples, None] + (rng.integers(counts) + columns) % counts]
        return items * present, present / np.sqrt(present.sum(axis=1, keepdims=True))


def keep_chances(shares: Floats, threshold: float) -> Floats:
    """word2vec's thinning: min(1, (sqrt(z/a) + 1) a/z) for an item with the share z of all clicks."""
    ratios = np.maximum(shares / threshold, 1)
    chances: Floats = np.minimum((np.sqrt(ratios) + 1) / ratios, 1)
    return chances
