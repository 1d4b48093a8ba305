"""The events in a bundle's histories, asked again as requests."""

import difflib
from collections.abc import Mapping, Sequence

import numpy as np

from recfunnel.components.arrays import Bools, Ints
from recfunnel.components.errors import UserError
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
        self.users = np.arange(len(history)).repeat(history.ends - history.starts)
        is_first = np.append(True, (np.diff(self.users) != 0) | (np.diff(history.times) != 0))
        self._known = np.maximum.accumulate(np.arange(len(is_first)) * is_first)

    def latest(self, wanted: Bools, count: int) -> Ints:
        """The last `count` of those `wanted`, less those of users who have since been forgotten."""
        events = np.flatnonzero(wanted)
        events = events[np.argsort(-self.snapshot.histories.times[events], kind="stable")[:count]]
        vocabulary = self.snapshot.users.vocabulary
        news = self._live.news(vocabulary.ids(np.unique(self.users[events])), "none")
        forgotten = vocabulary.numbers(user_id for user_id, each in news.items() if each.forgotten)
        return events[~np.isin(self.users[events], forgotten)]

    def query(self, events: Ints) -> Query:
        """Each knows what its user had done before that moment. A history keeps no context, so they have none."""
        snapshot, users = self.snapshot, self.users[events]
        before = snapshot.histories.view(snapshot.histories.starts[users], self._known[events])
        context = snapshot.encode_context([Request()] * len(events))
        return snapshot.query(snapshot.users.features[users], snapshot.histories.times[events], context, before)

    def segment(self, where: Segment) -> tuple[Bools, Bools]:
        """Which user numbers and which item numbers have one of the values in each column."""
        user_fields = [name for name in self.snapshot.schema.requests.fields if name.startswith("user.")]
        known = [*user_fields, *(f"item.{name}" for name in self.snapshot.items.table.columns)]
        users, items = np.ones(len(self.snapshot.users), np.bool_), np.ones(len(self.snapshot.items), np.bool_)
        for given, values in where.items():
            name = next((name for name in (given, f"user.{given}", f"item.{given}") if name in known), None)
            if name is None:
                [nearest] = difflib.get_close_matches(given, known, n=1, cutoff=0)
                raise UserError(
                    f"'{given}' is no feature of the users or column of the items; did you mean '{nearest}'?"
                )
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
