"""The rows that have each value of a column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components.arrays import Ints, Stored
from recfunnel.components.columns import ITEM
from recfunnel.components.data.values import parse_categories
from recfunnel.components.features.vocabulary import UNKNOWN, IdTable
from recfunnel.components.live.cells import LIST_SEPARATOR


@dataclass(frozen=True)
class Postings(Stored):
    """A key is one of the `columns` and a value. That with number n is in `rows[offsets[n - 1]:offsets[n]]`."""

    columns: IdTable
    keys: IdTable
    offsets: Ints
    rows: Ints

    @classmethod
    def of(cls, columns: Sequence[pl.Series]) -> Self:
        groups = pl.concat(
            values_of(cells)
            .group_by("value", maintain_order=True)
            .agg("row")
            .with_columns(value=_prefix(cells.name) + pl.col("value"))
            for cells in columns
        )
        names, rows = pl.Series([cells.name for cells in columns]), groups["row"]
        offsets = np.append(0, rows.list.len().to_numpy().cumsum(dtype=np.int64))
        return cls(IdTable.of(names), IdTable.of(groups["value"]), offsets, rows.explode().to_numpy().astype(np.int32))

    @classmethod
    def of_likely_filters(cls, table: pl.DataFrame) -> Self:
        """The id, the lists, and text whose values repeat, which leaves out titles and addresses."""

        def is_likely(cells: pl.Series) -> bool:
            return cells.dtype.is_nested() or (cells.dtype == pl.String and 2 * cells.n_unique() <= len(cells))

        return cls.of([cells for cells in table if cells.name == ITEM or is_likely(cells)])

    def covers(self, column: str) -> bool:
        return bool(self.columns.numbers([column])[0] != UNKNOWN)

    def rows_with(self, column: str, values: Sequence[str]) -> Iterator[Ints]:
        for number in set(self.keys.numbers([_prefix(column) + value for value in values]).tolist()) - {UNKNOWN}:
            yield self.rows[self.offsets[number - 1] : self.offsets[number]]


def values_of(cells: pl.Series) -> pl.DataFrame:
    """A `row` and a `value`, as text, for each value in a column. Text such as `a|b` is itself, `a` and `b`."""
    pairs = cells.to_frame("value").with_row_index("row")
    if cells.name == ITEM:
        return pairs
    if cells.dtype == pl.String:
        lists = pairs.filter(pl.col("value").str.contains(LIST_SEPARATOR, literal=True))
        pairs = pl.concat([pairs, lists.with_columns(pl.col("value").str.split(LIST_SEPARATOR)).explode("value")])
    elif cells.dtype.is_nested():
        pairs = pairs.explode("value")
    return pairs.with_columns(parse_categories(pairs["value"].cast(pl.String))).drop_nulls()


def _prefix(column: str) -> str:
    return f"{column}\0"
