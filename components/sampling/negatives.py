"""Random negatives, shared by a batch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Floats, Ints, Stored
from recfunnel.components.features.timeline import Timeline


@dataclass(frozen=True)
class Pool:
    """Distinct items in rising order, each with the log of its chance to be among them."""

    items: Ints
    log_chances: Floats


@dataclass(frozen=True)
class Popularity(Stored):
    """P(i) ∝ (f(i) + 1)^exponent, where f counts the users who clicked i."""

    shares: Floats
    cumulative: Floats

    @classmethod
    def of(cls, timeline: Timeline, exponent: float) -> Self:
        outcomes, count = timeline.outcomes, len(timeline.snapshot.items)
        users = timeline.requests.users[outcomes.requests].astype(np.int64)
        pairs = np.unique((users * count + outcomes.items)[outcomes.clicked], sorted=False)
        weights = (np.bincount(pairs % count, minlength=count) + 1.0) ** exponent
        weights[0] = 0
        shares = weights / weights.sum()
        return cls(shares, np.cumsum(shares))

    def draw(self, size: int, rng: Generator) -> Pool:
        """The distinct items of `size` draws."""
        items = np.unique(self.cumulative[:-1].searchsorted(rng.random(size), side="right"))
        chances = 1 - (1 - self.shares[items]) ** size
        return Pool(items, np.log(chances))
