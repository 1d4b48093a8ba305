"""Impressions in rows of one request each, so that the work on a request is done once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recfunnel.components.arrays import Ints, Stored, padded, spans
from recfunnel.components.features.timeline import Outcomes

ABSENT = -1
_MAX_WIDTH = 32


@dataclass(frozen=True)
class Slates(Stored):
    """Slate i is the outcomes `outcomes[offsets[i]:offsets[i + 1]]` of request `requests[i]`."""

    requests: Ints
    offsets: Ints
    outcomes: Ints

    def __len__(self) -> int:
        return len(self.requests)

    @classmethod
    def of(cls, outcomes: Outcomes, rows: Ints) -> Self:
        """`rows` are in rising order. A long request is cut into several slates."""
        owners = outcomes.requests[rows]
        starts = np.flatnonzero((np.arange(len(owners)) - owners.searchsorted(owners)) % _MAX_WIDTH == 0)
        return cls(owners[starts], np.append(starts, len(rows)), rows)

    def rows(self, slates: Ints) -> Ints:
        """[slates, impressions] of outcomes, padded with `ABSENT`."""
        starts, ends = self.offsets[slates], self.offsets[slates + 1]
        return padded(self.outcomes[spans(starts, ends)], ends - starts, ABSENT)


def above_a_click(outcomes: Outcomes, rows: Ints) -> Ints:
    """Those of `rows` that are no lower than their request's lowest click: by position, or else by file order."""
    owners, positions = outcomes.requests[rows], outcomes.positions[rows]
    places = np.where(np.isnan(positions), rows, positions)
    lowest_click = np.full(owners.max(initial=0) + 1, -np.inf)
    np.maximum.at(lowest_click, owners, np.where(outcomes.clicked[rows], places, -np.inf))
    return rows[places <= lowest_click[owners]]
