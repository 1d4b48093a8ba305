"""Hard negatives chosen by a rule, for each request. Item 0 stands for "none found"."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Bools, Ints, PairSet, offsets_of
from recfunnel.components.config import Config
from recfunnel.components.features.timeline import Timeline

# From each request's user and one of its positives, to [requests, negatives].
Rule = Callable[[Ints, Ints, Generator], Ints]

_PER_RULE = 4


def rules_of(timeline: Timeline, config: Config) -> list[Rule]:
    outcomes, sampling = timeline.outcomes, config.sampling
    return [
        *([own_events(timeline, ~outcomes.clicked)] if sampling.skipped else []),
        *([own_events(timeline, outcomes.dislikes == 1)] if config.events.disliked else []),
        *([same_field(timeline, sampling.same_field)] if sampling.same_field else []),
    ]


def own_events(timeline: Timeline, chosen: Bools) -> Rule:
    """The items of the user's own chosen outcomes."""
    by_user = _Groups.of(timeline.users_of(chosen), timeline.outcomes.items[chosen], len(timeline.snapshot.users))
    return lambda users, _positives, rng: by_user.draw(users, rng)


def same_field(timeline: Timeline, name: str) -> Rule:
    """Items with the positive's value of a field, or with its first value if it has several."""
    layout = timeline.snapshot.schema.items
    slot = layout.slot_fields.searchsorted(layout.place(f"item.{name}"))
    values = timeline.snapshot.items.features.numbers[:, slot]
    items = np.flatnonzero(values != layout.slot_missing[slot])
    by_value = _Groups.of(values[items], items, layout.size)
    return lambda _users, positives, rng: by_value.draw(values[positives], rng)


@dataclass(frozen=True)
class _Groups:
    offsets: Ints
    members: Ints

    @classmethod
    def of(cls, groups: Ints, members: Ints, count: int) -> Self:
        return cls(offsets_of(groups, count), np.append(members[np.argsort(groups, kind="stable")], 0))

    def draw(self, groups: Ints, rng: Generator) -> Ints:
        starts, sizes = self.offsets[groups, None], (self.offsets[groups + 1] - self.offsets[groups])[:, None]
        drawn: Ints = self.members[starts + (rng.random((len(groups), _PER_RULE)) * sizes).astype(np.int64)]
        return drawn * (sizes > 0)


class KnownPositives:
    """Everything that each user clicks anywhere in a timeline, which is never a hard negative for them."""

    def __init__(self, timeline: Timeline) -> None:
        outcomes = timeline.outcomes
        liked = outcomes.clicked & (outcomes.dislikes != 1)
        self._pairs = PairSet(timeline.users_of(liked), outcomes.items[liked])

    def removed(self, users: Ints, items: Ints) -> Ints:
        return items * ~self._pairs.contains(users, items)
