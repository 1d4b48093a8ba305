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
from recfunnel.components.features.judging import judged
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


@dataclass(frozen=True)
class Timeline:
    snapshot: Snapshot
    requests: Requests
    outcomes: Outcomes

    @classmethod
    def build(
        cls, events: pl.DataFrame, schema: Schema, users: Entities, items: Entities, read_at: float = 0.0
    ) -> Self:
        user_numbers = users.vocabulary.numbers(events[columns.USER].to_list())
        item_numbers = items.vocabulary.numbers(events[columns.ITEM].to_list())
        times, clicked = events[columns.TIME].to_numpy(), events[columns.CLICKED].to_numpy()

        by_user = np.argsort(user_numbers, kind="stable")
        bounds = offsets_of(user_numbers, len(users))
        histories = History(item_numbers[by_user], times[by_user], clicked[by_user], bounds[:-1], bounds[1:])
        trends = schema.clock.trends(item_numbers, clicked, len(items))
        snapshot = Snapshot(schema, users, items, histories, trends, float(times[-1]), read_at)

        # Rows of one request that differ in context are asked apart, but at the same moment.
        context_names = [columns.context(name) for name in schema.context]
        began = request_starts(events)
        asks = events.select(*context_names, began=pl.Series(began)).with_row_index("row")
        leader = asks.select(pl.col("row").min().over("began", *context_names)).to_series()
        leaders, request_of = np.unique(leader, return_inverse=True)
        first = began[leaders]
        context = {name: events[name].gather(leaders).to_list() for name in context_names}
        requests = Requests(
            users=user_numbers[first],
            times=times[first],
            context=schema.requests.encode(context, len(first)),
            known=np.argsort(by_user)[first],
            periods=first // schema.clock.period,
            first_events=first,
            offsets=offsets_of(request_of, len(first)),
        )

        order = np.argsort(request_of, kind="stable")
        optional = (columns.POSITION, columns.DWELL, columns.SCORE, columns.DISLIKED)
        absent = pl.repeat(None, len(events), eager=True)
        numbers = [events.get_column(name, default=absent).cast(pl.Float32).to_numpy()[order] for name in optional]
        outcomes = Outcomes(request_of[order], item_numbers[order], clicked[order], judged(events)[order], *numbers)
        return cls(snapshot, requests, outcomes)

    def query(self, rows: Ints) -> Query:
        """The requests `rows`, each with the features that it had when it was made."""
        requests, histories = self.requests, self.snapshot.histories
        users = requests.users[rows]
        history = histories.view(histories.starts[users], requests.known[rows])
        profiles, context = self.snapshot.users.features[users], requests.context[rows]
        return self.snapshot.query(profiles, requests.times[rows], context, history, requests.periods[rows])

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
    if columns.REQUEST not in events.columns:
        return np.arange(len(events))
    row, rows = pl.col("row"), events.with_row_index("row")
    began = (
        pl.when(pl.col(columns.REQUEST).is_null()).then(row).otherwise(row.min().over(columns.USER, columns.REQUEST))
    )
    return rows.select(began.cast(pl.Int64)).to_series().to_numpy()
