"""What is known at the end of a log, and the features of requests made against it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from recfunnel.components import columns
from recfunnel.components.arrays import Floats, Ints, map_array
from recfunnel.components.candidates import contains
from recfunnel.components.config.serving import Exclude
from recfunnel.components.data.values import spell_category
from recfunnel.components.features.crosses import Crosses, cross
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.fields import Bags, Values
from recfunnel.components.features.history import History
from recfunnel.components.features.schema import ACTIVITY, GAP, Schema
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.request import Request
from recfunnel.components.selection import Selection


@dataclass(frozen=True)
class Snapshot:
    """`histories` has a row for each user number. `trends` is [periods, items, TRENDS], the present last.

    What the event log received after the wall-clock time `read_at` is news to it.
    """

    schema: Schema
    users: Entities
    items: Entities
    histories: History
    trends: Floats
    end: float
    read_at: float = 0.0

    def query(self, profiles: Bags, now: Floats, context: Bags, history: History, periods: Ints | None = None) -> Query:
        """The one place where a request's features are made, for training and for serving."""
        recent = history.recent_clicks
        about_history: dict[str, Values] = {ACTIVITY: recent.counts, GAP: now - recent.times[:, -1]}
        parts = [profiles, context, self.schema.requests.encode(about_history, len(now))]
        periods = np.full(len(now), len(self.trends) - 1) if periods is None else periods
        return Query(self, Bags.join(parts), history, now, periods)

    def query_at_end(self, users: Ints, now: Floats, context: Bags | None = None) -> Query:
        """Requests that know the whole log."""
        context = context or self.encode_context([Request()] * len(users))
        return self.query(self.users.features[users], now, context, self.histories[users])

    def sample_query(self, count: int) -> Query:
        """Requests from users spread evenly over all that are known, for measuring and warming up."""
        users = np.unique(np.linspace(0, len(self.users) - 1, count, dtype=np.int32))
        return self.query_at_end(users, np.full(len(users), self.end))

    def encode_context(self, requests: Sequence[Request]) -> Bags:
        def spelled(name: str) -> list[str | None]:
            given = (request.context.get(name) for request in requests)
            return [None if value is None else spell_category(value) for value in given]

        values = {columns.context(name): spelled(name) for name in self.schema.context}
        return self.schema.requests.encode(values, len(requests))

    @cached_property
    def trending(self) -> Ints:
        """All item numbers, those with the most clicks of late first."""
        return np.argsort(-self.trends[-1, :, TRENDS.index("clicks_fast")], kind="stable").astype(np.int32)

    def present(self) -> Self:
        """Without the past trends, which only training needs."""
        return replace(self, trends=self.trends[-1:])

    def save(self, folder: Path) -> None:
        self.users.save(folder / "users")
        self.items.save(folder / "items")
        self.histories.save(folder / "histories")
        np.save(folder / "trends.npy", self.trends)
        np.save(folder / "times.npy", [self.end, self.read_at])
        (folder / "schema.json").write_text(self.schema.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Schema.model_validate_json((folder / "schema.json").read_bytes()),
            Entities.load(folder / "users"),
            Entities.load(folder / "items"),
            History.load(folder / "histories"),
            map_array(folder / "trends.npy"),
            *np.load(folder / "times.npy").tolist(),
        )


@dataclass(frozen=True)
class Query:
    """A batch of requests as the models see them. `items` below is [requests, candidates].

    They may be given `only` the items that pass their filter. Those `returned` to a user a moment ago count
    as shown, but are not in the history, since no one knows yet whether they were skipped.
    """

    snapshot: Snapshot
    fields: Bags
    history: History
    now: Floats
    periods: Ints
    only: Selection | None = None
    returned: Ints | None = None
    is_live: bool = False

    def __len__(self) -> int:
        return len(self.now)

    def __getitem__(self, rows: Ints) -> Query:
        parts = self.fields[rows], self.history[rows], self.now[rows], self.periods[rows]
        return Query(self.snapshot, *parts, self.only, None if self.returned is None else self.returned[rows])

    def once[Result](self, model: object, work: Callable[[], Result]) -> Result:
        """A model's side of the requests. Only a live query keeps it, since in training the models change."""
        if not self.is_live:
            return work()
        if model not in self._kept:
            self._kept[model] = work()
        return cast(Result, self._kept[model])

    @cached_property
    def _kept(self) -> dict[object, Any]:
        return {}

    def allowed(self, items: Ints, exclude: Exclude) -> Ints:
        """`items`, with 0 in place of those that a request may not be given."""
        passed = (self.only.mask if self.only else self.snapshot.items.listed)[items]
        passed &= ~self.history.excluded(items, exclude)
        if self.returned is not None and exclude == "shown":
            passed &= ~contains(self.returned, items)
        return items * passed

    def most_excluded(self, exclude: Exclude) -> int:
        """How many items the rule can keep from any one request."""
        return self.history.most_excluded(exclude) + (0 if self.returned is None else self.returned.shape[1])

    @property
    def catalog(self) -> Bags:
        return self.snapshot.items.features

    def trends(self, items: Ints) -> Floats:
        table = self.snapshot.trends
        cells = self.periods[:, None] * table.shape[1] + items
        trends: Floats = table.reshape(-1, table.shape[2]).take(cells, axis=0)
        return trends

    def distinct(self, items: Ints) -> tuple[Bags, Floats, Ints]:
        """The features and trends of each distinct item and period, and where each of `items` is among them."""
        count = self.snapshot.trends.shape[1]
        keys, places = np.unique(self.periods[:, None] * count + items, return_inverse=True)
        return self.catalog[keys % count], self.snapshot.trends[keys // count, keys % count], places

    def crosses(self, items: Ints) -> Crosses:
        schema = self.snapshot.schema
        return cross(self.history, self.now, items, self.catalog, schema.items, schema.ages)
