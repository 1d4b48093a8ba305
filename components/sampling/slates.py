"""Impressions in rows of one request each, so that the work on a request is done once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recfunnel.components.arrays import Ints, Stored, padded, spans
from recfunnel.components.features.timeline import Timeline

_MAX_WIDTH = 32
ABSENT = -1


@dataclass(frozen=True)
class Slates(Stored):
    """Slate i is the outcomes `outcomes[offsets[i]:offsets[i + 1]]` of request `requests[i]`."""

    requests: Ints
    offsets: Ints
    outcomes: Ints

    def __len__(self) -> int:
        return len(self.requests)

    @classmethod
    def of(cls, timeline: Timeline, requests: Ints) -> Self:
        """A long request is cut into several slates."""
        outcomes = timeline.outcomes_of(requests)
        owners = timeline.outcomes.requests[outcomes]
        starts = np.flatnonzero((np.arange(len(owners)) - owners.searchsorted(owners)) % _MAX_WIDTH == 0)
        return cls(owners[starts], np.append(starts, len(outcomes)), outcomes)

    def rows(self, slates: Ints) -> Ints:
        """[slates, impressions] of outcomes, padded with `ABSENT`."""
        starts, ends = self.offsets[slates], self.offsets[slates + 1]
        return padded(self.outcomes[spans(starts, ends)], ends - starts, ABSENT)
