"""Everything about the features that is fitted to the data and then held fixed."""

from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from recfunnel.components import columns
from recfunnel.components.config import Config
from recfunnel.components.config.sources import TableSource
from recfunnel.components.features.fields import Buckets, Category, Field, Layout, Tags
from recfunnel.components.features.judging import judged
from recfunnel.components.features.numbering import grouping
from recfunnel.components.features.trends import TrendClock

ACTIVITY = "history.clicks"  # Its first bucket, no click yet, is what marks a new user.
GAP = "history.gap"

_ACTIVITY_EDGES = (0, 1, 2, 4, 8, 16, 32)
_GAP_EDGES = 20
_AGE_SHARES = (0.03, 0.25)
_TYPICAL_TIMES = (0.001, 0.999)  # So that a few rows dated 1970 do not stretch every time scale.
_MAX_POSITION = 100


class Schema(BaseModel, frozen=True):
    """`requests` lays out the user's id and profile, the context, and two fields about the history."""

    requests: Layout
    items: Layout
    context: tuple[str, ...]
    clock: TrendClock
    ages: tuple[float, float]
    positions: Buckets
    click_rate: float
    requests_per_user: float

    @property
    def has_impressions(self) -> bool:
        return self.click_rate < 1

    @classmethod
    def fit(cls, config: Config, events: pl.DataFrame, users: pl.DataFrame, items: pl.DataFrame) -> Self:
        """`events` are numbered, and those before the held-out slice. The tables have a row for every id."""
        context = {name: Category.fit(events[name]) for name in map(columns.context, config.events.context)}
        history = {ACTIVITY: Buckets(edges=_ACTIVITY_EDGES), GAP: _gap_buckets(events)}
        span = max(np.ptp(np.quantile(events[columns.TIME].to_numpy(), _TYPICAL_TIMES)), 1.0)
        positions = events.get_column(columns.POSITION, default=pl.Series(dtype=pl.Float64))
        outcomes = events[columns.CLICKED].to_numpy()[judged(events)]
        return cls(
            requests=Layout(
                id_count=len(users) + 1, fields=_table_fields("user", users, config.users) | context | history
            ),
            items=Layout(id_count=len(items) + 1, fields=_table_fields("item", items, config.items)),
            context=config.events.context,
            clock=TrendClock.fit(len(events), len(items)),
            ages=(span * _AGE_SHARES[0], span * _AGE_SHARES[1]),
            positions=Buckets(edges=tuple(positions.drop_nulls().unique().sort().head(_MAX_POSITION))),
            click_rate=outcomes.mean() if len(outcomes) else 1,
            requests_per_user=_requests_per_user(events),
        )


def _table_fields(side: str, table: pl.DataFrame, source: TableSource | None) -> dict[str, Field]:
    if source is None:
        return {}
    return (
        {f"{side}.{name}": Category.fit(table[name]) for name in source.categorical}
        | {f"{side}.{name}": Buckets.fit(table[name]) for name in source.numeric}
        | {f"{side}.{name}": Tags.fit(table[name]) for name in source.lists}
    )


def _requests_per_user(events: pl.DataFrame) -> float:
    """Of those with a click. Where there is no request id, each distinct item stands for one."""
    clicks = events.select(pl.selectors.by_name(columns.USER, columns.ITEM, columns.REQUEST, require_all=False))
    clicks = clicks.filter(events[columns.CLICKED])
    if columns.REQUEST in clicks.columns:
        clicks = clicks.with_columns(pl.when(pl.col(columns.REQUEST).is_null()).then(columns.ITEM))
    return clicks.n_unique() / clicks[columns.USER].n_unique()


def _gap_buckets(events: pl.DataFrame) -> Buckets:
    """Log-spaced over the gaps that occur between clicks, so that a far later "now" is just a long gap."""
    users, times = (events[name].filter(events[columns.CLICKED]).to_numpy() for name in (columns.USER, columns.TIME))
    order = grouping(users)
    gaps = np.diff(times[order])[np.diff(users[order]) == 0]
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return Buckets(edges=())
    shortest, longest = np.quantile(gaps, [0.01, 0.97])
    return Buckets(edges=(0, *np.unique(np.geomspace(shortest, longest, _GAP_EDGES))))
