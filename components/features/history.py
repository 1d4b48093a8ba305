"""What each user had done before a request."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components.arrays import Bools, Floats, Ints, Stored, offsets_of, spans
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.numbering import grouping
from recfunnel.components.kernels import kernel

RECENT_CLICKS = 50


@dataclass(frozen=True)
class Clicks:
    """Each request's last clicks, [requests, clicks], oldest first, padded on the left with item 0."""

    items: Ints
    times: Floats
    counts: Ints


@dataclass(frozen=True)
class History(Stored):
    """Row r is the events `starts[r]:ends[r]`, oldest first. Rows are views: many share the same events."""

    items: Ints
    times: Floats
    clicked: Bools
    starts: Ints
    ends: Ints

    def __len__(self) -> int:
        return len(self.starts)

    @classmethod
    def of_one(cls, items: Ints, times: Floats, clicked: Bools) -> Self:
        return cls(items, times, clicked, np.array([0]), np.array([len(items)]))

    @classmethod
    def of_users(cls, events: pl.DataFrame, user_count: int) -> tuple[Self, Ints]:
        """A row for each user of a numbered log; and the row of the log that each of its events was."""
        users, *others = (events[name].to_numpy() for name in (USER, ITEM, TIME, CLICKED))
        order, bounds = grouping(users), offsets_of(users, user_count)
        items, times, clicked = (cells[order] for cells in others)
        return cls(items, times, clicked, bounds[:-1], bounds[1:]), order

    def compact(self) -> Self:
        """With a copy of only the events that its rows have."""
        events, ends = spans(self.starts, self.ends), np.cumsum(self.ends - self.starts)
        return type(self)(
            self.items[events], self.times[events], self.clicked[events], ends - (self.ends - self.starts), ends
        )

    def extended(self, added: Mapping[int, History]) -> Self:
        """With the events of `added[row]` merged into that row by time."""
        parts: list[History] = [self.compact(), *added.values()]
        rows = np.concatenate([np.arange(len(self)), list(added)])
        rows = rows.repeat(np.concatenate([part.ends - part.starts for part in parts]))
        items, times, clicked = map(np.concatenate, zip(*((p.items, p.times, p.clicked) for p in parts), strict=True))
        order, bounds = np.lexsort([times, rows]), offsets_of(rows, len(self))
        return type(self)(items[order], times[order], clicked[order], bounds[:-1], bounds[1:])

    def view(self, starts: Ints, ends: Ints) -> Self:
        return type(self)(self.items, self.times, self.clicked, starts, ends)

    def __getitem__(self, rows: Ints) -> Self:
        return self.view(self.starts[rows], self.ends[rows])

    @cached_property
    def recent_clicks(self) -> Clicks:
        """Up to `RECENT_CLICKS` clicks, with one column of padding left if no row is full."""
        items = np.zeros((len(self), RECENT_CLICKS), np.int32)
        times = np.full(items.shape, np.nan)
        counts = np.zeros(len(self), np.int64)
        _fill_recent(self.items, self.times, self.clicked, self.starts, self.ends, items, times, counts)
        first = max(RECENT_CLICKS - 1 - int(counts.max(initial=0)), 0)
        return Clicks(items[:, first:], times[:, first:], counts)

    def excluded(self, items: Ints, exclude: Exclude) -> Bools:
        """Which of `items`, [rows, items], the rule keeps from each row's user."""
        found = np.zeros(items.shape, np.bool_)
        if exclude != "none" and items.size:
            _mark_seen(self.items, self.clicked, self.starts, self.ends, exclude == "shown", items, found)
        return found

    def most_excluded(self, exclude: Exclude) -> int:
        """At least as many items as the rule keeps from any row's user."""
        if exclude == "clicked":
            rows = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
            return max(int(np.count_nonzero(self.clicked[start:end])) for start, end in rows)
        return int((self.ends - self.starts).max()) if exclude == "shown" else 0

    def excluded_of_shared(self, items: Ints, exclude: Exclude) -> Bools:
        """`excluded`, for one list of distinct items that all rows share."""
        found = np.zeros((len(self), len(items)), np.bool_)
        if exclude != "none":
            columns = np.zeros(items.max() + 1, np.int32)
            columns[items] = np.arange(1, len(items) + 1)
            _mark_columns(self.items, self.clicked, self.starts, self.ends, exclude == "shown", columns, found)
        return found

    def clicks_before(self) -> Ints:
        """For each index of the shared events, and for their end, the count of clicks before it."""
        return np.concatenate([[0], np.cumsum(self.clicked)])

    def clickers(self) -> Ints:
        """The rows that have a click."""
        counts = self.clicks_before()
        return np.flatnonzero(counts[self.ends] > counts[self.starts])

    def events(self, depth: int) -> tuple[Ints, Ints]:
        """The row and the index of each row's last `depth` events."""
        starts = np.maximum(self.starts, self.ends - depth)
        return np.repeat(np.arange(len(self)), self.ends - starts), spans(starts, self.ends)


@kernel
def _fill_recent(
    items: Ints,
    times: Floats,
    clicked: Bools,
    starts: Ints,
    ends: Ints,
    recent_items: Ints,
    recent_times: Floats,
    counts: Ints,
) -> None:
    for row in range(len(starts)):
        event = ends[row] - 1
        while event >= starts[row] and counts[row] < RECENT_CLICKS:
            if clicked[event]:
                counts[row] += 1
                recent_items[row, RECENT_CLICKS - counts[row]] = items[event]
                recent_times[row, RECENT_CLICKS - counts[row]] = times[event]
            event -= 1


@kernel
def _mark_seen(
    items: Ints, clicked: Bools, starts: Ints, ends: Ints, skips_count: bool, asked: Ints, found: Bools
) -> None:
    largest = asked.max()
    seen = np.zeros(largest + 1, np.bool_)
    for row in range(len(starts)):
        for event in range(starts[row], ends[row]):
            if (skips_count or clicked[event]) and items[event] <= largest:
                seen[items[event]] = True
        for column in range(asked.shape[1]):
            found[row, column] = seen[asked[row, column]]
        for event in range(starts[row], ends[row]):
            seen[min(items[event], largest)] = False


@kernel
def _mark_columns(
    items: Ints, clicked: Bools, starts: Ints, ends: Ints, skips_count: bool, columns: Ints, found: Bools
) -> None:
    for row in range(len(starts)):
        for event in range(starts[row], ends[row]):
            item = items[event]
            if item < len(columns) and columns[item] and (skips_count or clicked[event]):
                found[row, columns[item] - 1] = True
