"""A log as a series of requests, each of which knows only what came before it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components import columns
from recfunnel.components.arrays import Bools, Floats, Ints, Stored, offsets_of, spans
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.history import History
from recfunnel.components.features.judging import judged, rated
from recfunnel.components.features.numbering import grouping
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query, Snapshot


@dataclass(frozen=True)
class Requests(Stored):
    """Requests in time order. Each knows its user's history up to the index `known`."""

    users: Ints
    times: Floats
    context: Bags
    known: Ints
    periods: Ints
    first_events: Ints  # The row of the log at which each began.
    offsets: Ints  # Request r has the outcomes `offsets[r]:offsets[r + 1]`.

    def __len__(self) -> int:
        return len(self.users)


@dataclass(frozen=True)
class Outcomes(Stored):
    """The rows of the log, grouped by request. A number that the log lacks is NaN."""

    requests: Ints
    items: Ints
    clicked: Bools
    judged: Bools
    positions: Floats
    dwells: Floats
    scores: Floats
    dislikes: Floats

    @classmethod
    def of(cls, events: pl.DataFrame, request_of: Ints) -> Self:
        order = grouping(request_of)

        def numbers(name: str) -> Floats:
            if name not in events.columns:
                return np.broadcast_to(np.float32("nan"), len(events))
            return events[name].cast(pl.Float32).to_numpy()[order]

        items, clicked = (events[name].to_numpy()[order] for name in (columns.ITEM, columns.CLICKED))
        optional = map(numbers, (columns.POSITION, columns.DWELL, columns.SCORE, columns.DISLIKED))
        return cls(request_of[order], items, clicked, judged(events)[order], *optional)


@dataclass(frozen=True)
class Timeline:
    snapshot: Snapshot
    requests: Requests
    outcomes: Outcomes

    @classmethod
    def build(
        cls, events: pl.DataFrame, schema: Schema, users: Entities, items: Entities, read_at: float = 0.0
    ) -> Self:
        """`events` are `numbered`."""
        item_numbers, clicked = events[columns.ITEM].to_numpy(), events[columns.CLICKED].to_numpy()
        times = events[columns.TIME].to_numpy()
        histories, by_user = History.of_users(events, len(users))
        trends = schema.clock.trends(item_numbers, clicked, rated(events, schema.has_impressions), len(items))
        snapshot = Snapshot(schema, users, items, histories, trends, float(times[-1]), read_at)

        context = events.select(map(columns.context, schema.context))
        first, leaders, request_of = _asks(request_starts(events), context)
        places = np.empty_like(by_user)
        places[by_user] = np.arange(len(events), dtype=np.int32)
        requests = Requests(
            users=events[columns.USER].to_numpy()[first],
            times=times[first],
            context=schema.requests.encode({cells.name: cells.gather(leaders) for cells in context}, len(first)),
            known=places[first],
            periods=first // schema.clock.period,
            first_events=first,
            offsets=offsets_of(request_of, len(first)).astype(np.int32),
        )
        return cls(snapshot, requests, Outcomes.of(events, request_of))

    def query(self, rows: Ints) -> Query:
        """The requests `rows`, each with the features that it had when it was made."""
        requests, histories = self.requests, self.snapshot.histories
        users = requests.users[rows]
        known, periods = (numbers[rows].astype(np.int64) for numbers in (requests.known, requests.periods))
        history = histories.view(histories.starts[users], known)
        profiles, context = self.snapshot.users.features[users], requests.context[rows]
        return self.snapshot.query(profiles, requests.times[rows], context, history, periods)

    def outcomes_of(self, rows: Ints) -> Ints:
        return spans(self.requests.offsets[rows], self.requests.offsets[rows + 1])

    def users_of(self, outcomes: Ints | Bools) -> Ints:
        return self.requests.users[self.outcomes.requests[outcomes]]

    def save(self, folder: Path) -> None:
        self.snapshot.save(folder / "snapshot")
        self.requests.save(folder / "requests")
        self.outcomes.save(folder / "outcomes")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Snapshot.load(folder / "snapshot"), Requests.load(folder / "requests"), Outcomes.load(folder / "outcomes")
        )


def request_starts(events: pl.DataFrame) -> Ints:
    """For each event, the row at which its request began. An event with no request id is its own request."""
    began = np.arange(len(events), dtype=np.int32)
    if columns.REQUEST in events.columns:
        named = events.select(columns.USER, columns.REQUEST).with_row_index("row").drop_nulls(columns.REQUEST)
        _point_to_first(began, named)
    return began


def _asks(began: Ints, context: pl.DataFrame) -> tuple[Ints, Ints, Ints]:
    """Rows of one request that differ in context are asked apart, but at the same moment.

    For each such ask, the row at which its request began and its own first row; and for each row, its ask.
    """
    leader = began.copy()
    if context.width:
        rows = context.with_columns(began=pl.Series(began)).with_row_index("row")
        differs = (pl.col(name).ne_missing(pl.col(name).gather(pl.col("began"))) for name in context.columns)
        _point_to_first(leader, rows.filter(pl.any_horizontal(differs)))
    leads = leader == np.arange(len(leader), dtype=np.int32)
    leaders = np.flatnonzero(leads).astype(np.int32)
    return began[leaders], leaders, leads.cumsum(dtype=np.int32)[leader] - 1


def _point_to_first(pointers: Ints, rows: pl.DataFrame) -> None:
    """At each "row", puts the first one that is equal to it in the other columns."""
    first = rows.select(pl.col("row").min().over(rows.drop("row").columns))
    pointers[rows["row"].to_numpy()] = first.to_series().to_numpy()
