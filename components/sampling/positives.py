"""The clicks that the relevance models learn to predict."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Floats, Ints, Stored, offsets_of
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import GAP
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.knobs import K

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
    def of(cls, timeline: Timeline, requests: Ints) -> Self:
        """Those of `requests`, given in rising order, that have a click."""
        outcomes = timeline.outcomes
        rows = timeline.outcomes_of(requests)
        rows = rows[outcomes.clicked[rows]]
        requests, groups = np.unique(outcomes.requests[rows], return_inverse=True)
        return cls(requests, offsets_of(groups, len(requests)), outcomes.items[rows])

    def draw(self, samples: Ints, rng: Generator) -> tuple[Ints, Floats]:
        """Items and their weights, [samples, positives]. A large basket gives a part of itself each time."""
        counts = (self.offsets[samples + 1] - self.offsets[samples])[:, None]
        columns = np.arange(min(counts.max(), _MAX_PER_REQUEST))
        present = columns < counts
        items = self.items[self.offsets[samples, None] + (rng.integers(counts) + columns) % counts]
        return items * present, present / present.sum(axis=1, keepdims=True) ** K("basket", 0.5)


def blur(query: Query, rng: Generator, id_share: float | None = None) -> Query:
    """Hide the user's id, the context and the time at random, since requests may come without them."""
    layout = query.snapshot.schema.requests
    shares = [
        id_share or K("iddrop", 0.25),
        *(
            0.3
            if name.startswith("context.")
            else K("gapdrop", 0.1)
            if name == GAP
            else K("pdrop", 0.02)
            if name.startswith("user.")
            else 0
            for name in layout.fields
        ),
    ]
    hidden = (rng.random((len(query), len(shares)), np.float32) < shares)[:, layout.slot_fields]
    first_slots = np.diff(layout.slot_fields, prepend=-1) > 0
    numbers = np.where(hidden, layout.slot_missing * first_slots, query.fields.numbers)
    return replace(query, fields=Bags(numbers, np.where(hidden, 1, query.fields.weights)))
