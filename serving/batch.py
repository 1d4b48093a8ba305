"""A table of questions in, a table of answers out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import polars as pl

from recfunnel.components.columns import ITEM, REQUEST, USER
from recfunnel.components.data.times import parse_time
from recfunnel.components.errors import UserError
from recfunnel.components.request import Ranking, Request

if TYPE_CHECKING:
    from recfunnel.components.funnel import Funnel

_USERS_AT_ONCE = 10_000
"""Bounds the answers that are held as Python objects."""


def recommend(funnel: Funnel, users: pl.DataFrame, n: int, at: str | float | None = None) -> pl.DataFrame:
    """The top `n` of each distinct `user_id`, as `user_id, item_id, rank, score`."""
    tables = [_ranked(USER, ITEM, [])]
    for chunk in users.unique(USER, keep="first", maintain_order=True).iter_slices(_USERS_AT_ONCE):
        lists = map(_scores, funnel.recommend(_requests(funnel, chunk, at), n))
        tables.append(_ranked(USER, ITEM, zip(chunk[USER], lists, strict=True)))
    return pl.concat(tables)


def similar_items(funnel: Funnel, items: pl.DataFrame, n: int) -> pl.DataFrame:
    return _ranked(ITEM, f"similar_{ITEM}", ((id_, _scores(funnel.similar_items(id_, n))) for id_ in _ids(items)))


def audience(funnel: Funnel, items: pl.DataFrame, n: int) -> pl.DataFrame:
    return _ranked(ITEM, USER, ((id_, funnel.audience(id_, n)) for id_ in _ids(items)))


def rank(funnel: Funnel, slates: pl.DataFrame, at: str | float | None = None) -> pl.DataFrame:
    """Each request's items, best first, as `request_id, item_id, score`."""
    for name in (REQUEST, ITEM):
        if empty := slates[name].null_count():
            raise UserError(f"'{name}' is empty in {empty:,} of the slates' rows.")
    asked = slates.group_by(REQUEST, USER, *_context_columns(funnel, slates), maintain_order=True).agg(ITEM)
    rankings = funnel.rank(_requests(funnel, asked, at), asked[ITEM].to_list())
    rows = [
        (request_id, item_id, score)
        for request_id, ranking in zip(asked[REQUEST], rankings, strict=True)
        for item_id, score in zip(ranking.item_ids, ranking.scores, strict=True)
    ]
    return pl.DataFrame(rows, {REQUEST: pl.String, ITEM: pl.String, "score": pl.Float64}, orient="row")


def _ids(items: pl.DataFrame) -> pl.Series:
    return items[ITEM].drop_nulls().unique(maintain_order=True)


def _scores(ranking: Ranking) -> dict[str, float]:
    return dict(zip(ranking.item_ids, ranking.scores, strict=True))


def _ranked(asked: str, found: str, lists: Iterable[tuple[str, Mapping[str, float]]]) -> pl.DataFrame:
    rows = [
        (key, id_, rank, score) for key, scores in lists for rank, (id_, score) in enumerate(scores.items(), start=1)
    ]
    return pl.DataFrame(rows, {asked: pl.String, found: pl.String, "rank": pl.Int64, "score": pl.Float64}, orient="row")


def _context_columns(funnel: Funnel, table: pl.DataFrame) -> list[str]:
    return [name for name in funnel.bundle.config.events.context if name in table.columns]


def _requests(funnel: Funnel, table: pl.DataFrame, at: str | float | None) -> list[Request]:
    moment = None if at is None else parse_time(at)
    names = _context_columns(funnel, table)
    return [Request(row[USER], {name: row[name] for name in names}, moment) for row in table.iter_rows(named=True)]
