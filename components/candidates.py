"""What the stages pass on."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recfunnel.components.arrays import Bools, Floats, Ints
from recfunnel.components.kernels import kernel


class Channel(IntEnum):
    """Where a candidate came from. In lower case, its name is an item's `source`."""

    GIVEN = 0
    U2I = 1
    I2I = 2
    U2U2I = 3
    TRENDING = 4
    NEW_ITEMS = 5
    BUY_AGAIN = 6


@dataclass(frozen=True)
class Candidates:
    """Arrays of [requests, candidates]. An empty place has item 0 and a score of minus infinity.

    `chances` are those of a click, from a ranker that has a click model.
    """

    items: Ints
    scores: Floats
    recall_scores: Floats
    channels: Ints
    chances: Floats | None = None

    @classmethod
    def recalled(cls, items: Ints, scores: Floats, channel: Channel) -> Self:
        return cls(items, np.where(items > 0, scores, -np.inf), scores, np.full(items.shape, channel, np.int8))

    @classmethod
    def in_given_order(cls, items: Ints, channel: Channel = Channel.GIVEN) -> Self:
        """For when no model can score them."""
        scores = -np.log1p(np.arange(items.shape[1], dtype=np.float32))
        return cls.recalled(items, np.tile(scores, (len(items), 1)), channel)

    def rescored(self, scores: Floats, chances: Floats | None = None) -> Self:
        scores = np.where(self.items > 0, scores, -np.inf)
        return type(self)(self.items, scores, self.recall_scores, self.channels, chances)

    def checked(self) -> Self:
        if np.count_nonzero(np.isfinite(self.scores)) != np.count_nonzero(self.items):
            raise FloatingPointError("A model gave a score that is not finite.")
        return self

    def without(self, dropped: Bools) -> Self:
        return type(self)(self.items * ~dropped, self.scores, self.recall_scores, self.channels).rescored(self.scores)

    def best(self, count: int | None = None) -> Self:
        """The `count` highest scores of each row, or all, in order. Of equal scores, the lower number is first."""
        kept = self if count is None else self.top(count)
        return kept.take(kept._keys().argsort(axis=1))

    def top(self, count: int) -> Self:
        """The `best`, in no order, which is quicker."""
        return self.take(self._keys().argpartition(count, axis=1)[:, :count]) if count < self.items.shape[1] else self

    def first(self, count: int) -> Self:
        return type(self)(*(values[:, :count] for values in self._arrays()))

    def take(self, columns: Ints) -> Self:
        places = columns + np.arange(len(columns))[:, None] * self.items.shape[1] if len(columns) > 1 else columns
        return type(self)(*(values.take(places) for values in self._arrays()))

    def bypassing(self) -> Bools:
        """Those that go past pre-rank, since the student sees no repeats and knows little of new items."""
        return (self.channels >= Channel.NEW_ITEMS) & (self.items > 0)

    def shortlist(self, count: int) -> Self:
        """The `top`, and those `bypassing` besides."""
        free = self.bypassing()
        if not free.any():
            return self.top(count)
        return self.without(free).top(count) + self.without(~free).top(int(free.sum(axis=1).max()))

    def merge(self, other: Self) -> Self:
        """Both. An item that is in both counts as `other`'s."""
        return self.without(contains(other.items, self.items)) + other

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.hstack, zip(self._arrays(), other._arrays(), strict=True)))

    def _keys(self) -> Ints:
        keys = np.empty(self.items.shape, np.int64)
        _fill_keys(np.ascontiguousarray(self.scores, np.float32).view(np.int32), self.items.astype(np.int32), keys)
        return keys

    def _arrays(self) -> list[NDArray[Any]]:
        return [values for values in vars(self).values() if values is not None]


def contains(lists: Ints, items: Ints) -> Bools:
    """Whether each of `items` is in the same row of `lists`."""
    found = np.empty(items.shape, np.bool_)
    marks = np.zeros(max(lists.max(initial=0), items.max(initial=0)) + 1, np.bool_)
    _look_up(np.ascontiguousarray(lists, np.int32), np.ascontiguousarray(items, np.int32), marks, found)
    return found


def share_found(wanted: Ints, found: Ints) -> float:
    """The share of the items in `wanted` that are in the same row of `found`."""
    return float(contains(found.clip(min=0), wanted)[wanted > 0].mean())


@kernel
def _fill_keys(score_bits: Ints, items: Ints, keys: Ints) -> None:
    """Integers that rise as the scores fall, and then as the items rise."""
    for row in range(len(items)):
        for column in range(items.shape[1]):
            bits = np.int64(score_bits[row, column])
            keys[row, column] = (~(bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32) + items[row, column]


@kernel
def _look_up(lists: Ints, items: Ints, marks: Bools, found: Bools) -> None:
    for row in range(len(items)):
        for item in lists[row]:
            marks[item] = True
        for column in range(items.shape[1]):
            found[row, column] = marks[items[row, column]]
        for item in lists[row]:
            marks[item] = False
