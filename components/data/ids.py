"""Ids are text and are left as written, but for the marks that a column of floats leaves on them."""

import re
from collections.abc import Sequence

import polars as pl

from recfunnel.components.data.values import all_match

ROUNDED = r"^\d[.,]\d+[eE]\+\d\d$"
"""A long number as a spreadsheet shortens it, after which different ids read the same."""

FLOAT = r"^(-?(?:0|[1-9][0-9]*))\.0$"


def as_in_files(ids: pl.Series, filed: Sequence[pl.Series]) -> pl.Series:
    """Ids from the event log, where the files' were saved as floats. Callers may spell one either way."""
    doubtful = ids.filter(ids.str.contains(FLOAT)).unique()
    for known in filed if len(doubtful) else ():
        doubtful = doubtful.filter(~doubtful.is_in(known.filter(known.is_in(doubtful.implode())).implode()))
    return ids.replace(doubtful, doubtful.str.replace(FLOAT, "$1"))


def without_decimals(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """The columns that hold one kind of id, with `17850.0` spelled `17850` where that can merge no two ids.

    That is where all of a column's ids end alike, and no ordinary column has one of them as it is written.
    """
    endings = [_float_ending(ids) for ids in columns]
    ordinary = [ids for ids, ending in zip(columns, endings, strict=True) if not ending and ids.dtype == pl.String]
    floats = [ids for ids, ending in zip(columns, endings, strict=True) if ending]
    if any(other.is_in(ids.unique().drop_nulls().implode()).any() for ids in floats for other in ordinary):
        return list(columns)
    return [ids.str.strip_suffix(ending) if ending else ids for ids, ending in zip(columns, endings, strict=True)]


def _float_ending(ids: pl.Series) -> str | None:
    first = ids.first(ignore_nulls=True)
    ending = re.search(r"[.,]0+$", first) if isinstance(first, str) else None
    return ending[0] if ending and all_match(ids, rf"^-?(0|[1-9][0-9]*){re.escape(ending[0])}$") else None
