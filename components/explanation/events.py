"""The events in a bundle's histories, asked again as requests."""

from collections.abc import Mapping, Sequence

import numpy as np

from recfunnel.components.arrays import Bools, Ints
from recfunnel.components.errors import UserError, nearest
from recfunnel.components.features.fields import MISSING
from recfunnel.components.features.snapshot import Query
from recfunnel.components.live.cells import typed_row
from recfunnel.components.live.state import LiveState
from recfunnel.components.request import Request, Scalar

Segment = Mapping[str, Sequence[Scalar]]


class PastEvents:
    """An event is an index into the snapshot's histories, and `users` has the user of each."""

    def __init__(self, live: LiveState) -> None:
        live.catch_up()
        self._live, self.snapshot = live, live.snapshot
        history = self.snapshot.histories
        self.users = np.arange(len(history), dtype=np.int32).repeat(history.ends - history.starts)

    def latest(self, wanted: Bools, count: int) -> Ints:
        """The last `count` of those `wanted`, less those of users who have since been forgotten."""
        times, vocabulary = self.snapshot.histories.times, self.snapshot.users.vocabulary
        if np.count_nonzero(wanted) > count:  # So that only these few are sorted.
            wanted = wanted & (times >= np.partition(times[wanted], -count)[-count])
        events = np.flatnonzero(wanted)
        events = events[np.argsort(-times[events], kind="stable")[:count]]
        news = self._live.news(vocabulary.ids(np.unique(self.users[events])), "none")
        forgotten = vocabulary.numbers(user_id for user_id, each in news.items() if each.forgotten)
        return events[~np.isin(self.users[events], forgotten)]

    def query(self, events: Ints) -> Query:
        """Each knows what its user had done before that moment. A history keeps no context, so they have none."""
        snapshot, users = self.snapshot, self.users[events]
        times, starts = snapshot.histories.times, snapshot.histories.starts[users]
        counts = [times[start:event].searchsorted(times[event]) for start, event in zip(starts, events, strict=True)]
        before = snapshot.histories.view(starts, starts + counts)
        context = snapshot.encode_context([Request()] * len(events))
        return snapshot.query(snapshot.users.features[users], times[events], context, before)

    def segment(self, where: Segment) -> tuple[Bools, Bools]:
        """Which user numbers and which item numbers have one of the values in each column."""
        user_fields = [name for name in self.snapshot.schema.requests.fields if name.startswith("user.")]
        known = [*user_fields, *(f"item.{name}" for name in self.snapshot.items.table.columns)]
        users, items = np.ones(len(self.snapshot.users), np.bool_), np.ones(len(self.snapshot.items), np.bool_)
        for given, values in where.items():
            name = next((name for name in (given, f"user.{given}", f"item.{given}") if name in known), None)
            if name is None:
                hint = f"did you mean '{nearest(given, known)}'?"
                raise UserError(f"'{given}' is no feature of the users or column of the items; {hint}")
            if name in user_fields:
                users &= np.isin(self.snapshot.users.features.numbers, self._features(name, values)).any(axis=1)
            elif selection := self._live.catalog.select({name.removeprefix("item."): values}):
                items &= selection.mask
        return users, items

    def _features(self, name: str, values: Sequence[Scalar]) -> Ints:
        """A bundle has only its users' features, so a number stands for its whole bucket."""
        layout, column = self.snapshot.schema.requests, name.removeprefix("user.")
        cells = [typed_row({column: value}, self._live.catalog.bundle.config.users)[column] for value in values]
        numbers = layout.encode({name: cells}, len(cells)).numbers
        return numbers[numbers > layout.starts[name] + MISSING]
