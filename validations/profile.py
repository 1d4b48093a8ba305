"""An export in a few figures, to compare the next one with. It holds no id."""

from dataclasses import replace
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from recfunnel.components import columns
from recfunnel.components.arrays import Floats
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.durations import DAY

_RECENT_DAYS = 90
_COMMON_VALUES = 30
_DECILES = np.linspace(0.1, 0.9, 9)


class Shape(BaseModel, frozen=True):
    """One column. Its values fall into bins: between `edges`, or each of `values` and then all others.

    `usual_shift` is how far a single day has strayed from the whole, as a weekday column does by nature.
    """

    nulls: float
    edges: list[float] | None = None
    values: list[str] = []
    shares: list[float] = []
    count: int = 0
    usual_shift: float = 0.0

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        present = _present(cells)
        if present.is_empty():
            return cls(nulls=1.0)
        if present.dtype.is_float():
            edges = np.unique(np.quantile(present.to_numpy(), _DECILES, method="lower"))
            shape = cls(nulls=null_share(cells), edges=edges.tolist())
        else:
            counts = _value_counts(present).sort("count", "value", descending=True)
            # A rare value may be personal, and says nothing of the column as a whole.
            common = counts.filter(pl.col("count") >= 5).head(_COMMON_VALUES)
            shape = cls(nulls=null_share(cells), values=common["value"].to_list())
        return shape.model_copy(update={"shares": shape._shares(present).tolist(), "count": len(present)})

    def shift(self, cells: pl.Series) -> float:
        """The share of values that would have to change bins, less what sampling explains."""
        present = _present(cells)
        if not (len(present) and self.count) or present.dtype.is_float() != (self.edges is not None):
            return 0.0
        noise = np.sqrt(len(self.shares) * (1 / len(present) + 1 / self.count)) / 2
        return max(float(np.abs(self._shares(present) - self.shares).sum() / 2 - noise), 0.0)

    def _shares(self, present: pl.Series) -> Floats:
        if self.edges is not None:
            bins = np.searchsorted(self.edges, present.to_numpy())
            return np.bincount(bins, minlength=len(self.edges) + 1) / len(present)
        counts = dict(_value_counts(present).filter(pl.col("value").is_in(self.values)).iter_rows())
        common = [counts.get(value, 0) for value in self.values]
        shares: Floats = np.array([*common, len(present) - sum(common)]) / len(present)
        return shares


class Profile(BaseModel, frozen=True):
    """`days` has the events and clicks of each recent day that has any. `shapes` are by table, then column."""

    end: float
    rows: dict[str, int]
    days: dict[int, tuple[int, int]]
    shapes: dict[str, dict[str, Shape]]

    @classmethod
    def of(cls, export: Dataset, config: Config) -> Self:
        days = dict(list(daily_counts(export.events).items())[-_RECENT_DAYS:])
        recent = export.events.tail(sum(events for events, _ in days.values()))
        tables = features(replace(export, events=recent), config)
        shapes = {name: {column.name: Shape.of(column) for column in table} for name, table in tables.items()}
        offsets = np.cumsum([0, *(events for events, _ in days.values())]).tolist()
        for column in tables["events"]:
            shape, parts = shapes["events"][column.name], (column[start:end] for start, end in pairwise(offsets))
            shapes["events"][column.name] = shape.model_copy(update={"usual_shift": max(map(shape.shift, parts))})
        return cls(end=export.events[columns.TIME][-1], rows=row_counts(export), days=days, shapes=shapes)


def daily_counts(events: pl.DataFrame) -> dict[int, tuple[int, int]]:
    day = (pl.col(columns.TIME) // DAY).cast(pl.Int64)
    counts = events.lazy().group_by(day).agg(pl.len(), pl.col(columns.CLICKED).sum()).sort(columns.TIME)
    return {number: (count, clicks) for number, count, clicks in counts.collect(engine="streaming").iter_rows()}


def row_counts(export: Dataset) -> dict[str, int]:
    tables = {"events": export.events, "users": export.users, "items": export.items}
    return {name: len(table) for name, table in tables.items() if table is not None}


def features(export: Dataset, config: Config) -> dict[str, pl.DataFrame]:
    """The columns that models read, under the user's names."""
    source = config.events
    roles = {source.position: columns.POSITION, source.dwell: columns.DWELL, source.score: columns.SCORE}
    named = {given: ours for given, ours in roles.items() if given} | {c: columns.context(c) for c in source.context}
    tables = {"events": export.events.select(pl.col(ours).alias(given) for given, ours in named.items())}
    for name, table, settings in (("users", export.users, config.users), ("items", export.items, config.items)):
        if table is not None and settings:
            tables[name] = table.select(settings.features)
    return tables


def null_share(cells: pl.Series) -> float:
    empty = cells.list.len().fill_null(0) == 0 if cells.dtype == pl.List else cells.is_null()
    return int(empty.sum()) / len(cells)


def _value_counts(cells: pl.Series) -> pl.DataFrame:
    return cells.to_frame("value").lazy().group_by("value").len("count").collect(engine="streaming")


def _present(cells: pl.Series) -> pl.Series:
    return (cells.explode() if cells.dtype == pl.List else cells).drop_nulls()
