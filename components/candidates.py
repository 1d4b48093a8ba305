"""What the stages pass on."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from recfunnel.components.arrays import Bools, Floats, Ints
from recfunnel.components.kernels import kernel


class Channel(IntEnum):
    """Where a candidate came from. In lower case, its name is an item's `source`."""

    GIVEN = 0
    U2I = 1
    I2I = 2
    U2U2I = 3
    NEW_ITEMS = 4
    BUY_AGAIN = 5


@dataclass(frozen=True)
class Candidates:
    """Arrays of [requests, candidates]. An empty place has item 0 and a score of minus infinity."""

    items: Ints
    scores: Floats
    recall_scores: Floats
    channels: Ints

    @classmethod
    def recalled(cls, items: Ints, scores: Floats, channel: Channel) -> Self:
        return cls(items, scores, scores, np.full(items.shape, channel, np.int8)).rescored(scores)

    def rescored(self, scores: Floats) -> Self:
        return type(self)(self.items, np.where(self.items > 0, scores, -np.inf), self.recall_scores, self.channels)

    def without(self, dropped: Bools) -> Self:
        return type(self)(self.items * ~dropped, self.scores, self.recall_scores, self.channels).rescored(self.scores)

    def best(self, count: int) -> Self:
        """The `count` highest scores of each row, in order."""
        return self.take(np.argsort(-self.scores, axis=1)[:, :count])

    def take(self, columns: Ints) -> Self:
        places = columns + np.arange(len(columns))[:, None] * self.items.shape[1]
        return type(self)(*(values.take(places) for values in vars(self).values()))

    def bypassing(self) -> Bools:
        """Those that go past pre-rank, since the student sees no repeats and knows little of new items."""
        return (self.channels >= Channel.NEW_ITEMS) & (self.items > 0)

    def shortlist(self, count: int) -> Self:
        """The `best`, and those `bypassing` besides."""
        free = self.bypassing()
        if not free.any():
            return self.best(count)
        return self.without(free).best(count) + self.without(~free).best(int(free.sum(axis=1).max()))

    def merge(self, other: Self) -> Self:
        """Both. An item that is in both counts as `other`'s."""
        return self.without(contains(other.items, self.items)) + other

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.hstack, zip(vars(self).values(), vars(other).values(), strict=True)))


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
def _look_up(lists: Ints, items: Ints, marks: Bools, found: Bools) -> None:
    for row in range(len(items)):
        for item in lists[row]:
            marks[item] = True
        for column in range(items.shape[1]):
            found[row, column] = marks[items[row, column]]
        for item in lists[row]:
            marks[item] = False
