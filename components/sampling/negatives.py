"""Random negatives, shared by a batch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Floats, Ints, PairSet, Stored
from recfunnel.components.features.timeline import Timeline


@dataclass(frozen=True)
class Pool:
    """The distinct items, in rising order, of `draws` draws by `shares`."""

    items: Ints
    shares: Floats
    draws: int

    def log_chances(self, items: Ints) -> Floats:
        """The log of each item's chance to be in such a pool."""
        chances: Floats = -np.expm1(self.draws * np.log1p(-self.shares[items].clip(1e-9, 1 - 1e-9)))
        return np.log(chances).astype(np.float32)


@dataclass(frozen=True)
class Popularity(Stored):
    """`shares` is P(i) ∝ (f(i) + 1)^exponent, where f counts the users who clicked i."""

    shares: Floats
    cumulative: Floats
    click_shares: Floats

    @classmethod
    def of(cls, timeline: Timeline, exponent: float) -> Self:
        clicked, count = timeline.outcomes.clicked, len(timeline.snapshot.items)
        items = timeline.outcomes.items[clicked]
        weights = (PairSet(items, timeline.users_of(clicked)).counts(np.arange(count)) + 1.0) ** exponent
        weights[0] = 0
        shares, clicks = weights / weights.sum(), np.bincount(items, minlength=count) + 0.1
        return cls(shares, np.cumsum(shares), clicks / clicks.sum())

    def draw(self, size: int, rng: Generator) -> Pool:
        items = self.cumulative[:-1].searchsorted(rng.random(size), side="right")
        return Pool(np.unique(items), self.shares, size)

    def in_batch(self, positives: Ints) -> Pool:
        """A batch's own positives, which are draws by the share of clicks."""
        items = positives[positives > 0]
        return Pool(np.unique(items), self.click_shares, len(items))
