"""A table of questions in, a table of answers out."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from recfunnel.components.columns import ITEM, REQUEST, USER
from recfunnel.components.data.times import parse_time
from recfunnel.components.errors import UserError
from recfunnel.components.request import Ranking, Request

if TYPE_CHECKING:
    from recfunnel.components.funnel import Funnel

Time = str | float | None

_ROWS_AT_ONCE = 65_536  # Bounds the answers that are held as Python objects.
_ROWS_PER_QUESTION = 44  # What a question costs besides its answer. With the usual 20 items, a part has 1,024.


def recommend(funnel: Funnel, users: pl.DataFrame, n: int, at: Time = None) -> pl.DataFrame:
    """The top `n` of each distinct `user_id`, as `user_id, item_id, rank, score`."""
    return pl.concat(
        _ranked(part[USER], ITEM, funnel.recommend(_requests(funnel, part, at), n))
        for part in distinct_parts(users, USER, n)
    )


def rank(funnel: Funnel, slates: pl.DataFrame, at: Time = None) -> pl.DataFrame:
    """Each request's items, best first, as `request_id, item_id, score`."""
    _require_ids(slates)
    asked = slates.group_by(REQUEST, USER, *_context_columns(funnel, slates), maintain_order=True).agg(ITEM)
    return _ranked(asked[REQUEST], ITEM, funnel.rank(_requests(funnel, asked, at), asked[ITEM].to_list())).drop("rank")


def similar_items(funnel: Funnel, items: pl.DataFrame, n: int) -> pl.DataFrame:
    ids = _item_ids(items)
    return _ranked(ids, f"similar_{ITEM}", [funnel.similar_items(id_, n) for id_ in ids])


def audience(funnel: Funnel, items: pl.DataFrame, n: int) -> pl.DataFrame:
    ids = _item_ids(items)
    audiences = [funnel.audience(id_, n) for id_ in ids]
    return _table(ids, USER, audiences, [users.values() for users in audiences])


def distinct_parts(questions: pl.DataFrame, key: str, n: int) -> Iterable[pl.DataFrame]:
    """The first row of each `key`, in parts whose answers of `n` are small. There is at least one part."""
    size = _ROWS_AT_ONCE // (max(n, 0) + _ROWS_PER_QUESTION) or 1
    distinct = questions.unique(key, keep="first", maintain_order=True)
    return distinct.iter_slices(size) if distinct.height else [distinct]


def slate_parts(slates: pl.DataFrame) -> Iterable[pl.DataFrame]:
    """Whole requests, wherever their rows lie, in order of first row. There is at least one part."""
    _require_ids(slates)
    first_rows = slates.select(REQUEST, row=pl.row_index()).select(pl.col("row").min().over(REQUEST))["row"]
    order, sizes = np.argsort(first_rows.to_numpy(), kind="stable"), first_rows.unique_counts().to_numpy()
    parts = np.cumsum(sizes + _ROWS_PER_QUESTION) // _ROWS_AT_ONCE
    return (slates[rows] for rows in np.split(order, np.cumsum(sizes)[np.flatnonzero(np.diff(parts))]))


def _require_ids(slates: pl.DataFrame) -> None:
    for name in (REQUEST, ITEM):
        if empty := slates[name].null_count():
            raise UserError(f"'{name}' is empty in {empty:,} of the slates' rows.")


def _item_ids(items: pl.DataFrame) -> pl.Series:
    return items[ITEM].drop_nulls().unique(maintain_order=True)


def _ranked(asked: pl.Series, found: str, rankings: Sequence[Ranking]) -> pl.DataFrame:
    return _table(asked, found, [each.item_ids for each in rankings], [each.scores for each in rankings])


def _table(
    asked: pl.Series, found: str, ids: Sequence[Collection[str]], scores: Iterable[Iterable[float]]
) -> pl.DataFrame:
    """Each of `asked` has a list of `ids`, best first."""
    rows = np.arange(len(ids)).repeat(np.fromiter(map(len, ids), np.int64))
    return pl.DataFrame(
        [
            asked.cast(pl.String).gather(rows),
            pl.Series(found, list(chain.from_iterable(ids)), pl.String),
            pl.Series("rank", np.arange(1, len(rows) + 1) - rows.searchsorted(rows)),
            pl.Series("score", np.fromiter(chain.from_iterable(scores), np.float64)),
        ]
    )


def _context_columns(funnel: Funnel, table: pl.DataFrame) -> list[str]:
    return [name for name in funnel.bundle.config.events.context if name in table.columns]


def _requests(funnel: Funnel, table: pl.DataFrame, at: Time) -> list[Request]:
    moment, names = None if at is None else parse_time(at), _context_columns(funnel, table)
    rows = table.select(USER, *map(table.get_column, names)).iter_rows()
    return [Request(user_id, dict(zip(names, context, strict=True)), moment) for user_id, *context in rows]
