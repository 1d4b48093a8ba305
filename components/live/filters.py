"""Which items pass a filter: any of the values, in all of the columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from recfunnel.components.arrays import Bools, Floats
from recfunnel.components.columns import ITEM
from recfunnel.components.data.values import parse_numbers, spell_category
from recfunnel.components.errors import UserError, nearest
from recfunnel.components.live.cells import as_number
from recfunnel.components.live.postings import Postings
from recfunnel.components.request import Condition, Scalar


class ItemColumns:
    """A table of items. A column that `postings` does not cover is indexed when a filter first names it."""

    def __init__(self, table: pl.DataFrame, postings: Postings | None = None) -> None:
        self.table = table
        self._columns = {column.name: _Column(column, postings) for column in table}

    def passing(self, conditions: Mapping[str, Condition]) -> Bools:
        """A flag for each row. An item with no value fails, and so do all if the table lacks the column."""
        passed = np.ones(len(self.table), np.bool_)
        for name, condition in conditions.items():
            passed &= self._columns[name].passing(condition) if name in self._columns else False
        return passed


def require_column(name: str, columns: Collection[str], use: str) -> None:
    if name not in columns:
        meant = nearest(name, columns)
        raise UserError(f"{use} names '{name}', which is no column of the items; did you mean '{meant}'?")


@dataclass(frozen=True)
class _Column:
    cells: pl.Series
    stored: Postings | None

    def passing(self, condition: Condition) -> Bools:
        name = self.cells.name
        if isinstance(condition, Mapping):
            return self._within(condition)
        values: Sequence[Scalar] = [condition] if isinstance(condition, Scalar | int) else condition
        if self.cells.dtype.is_numeric():
            return np.isin(self._numbers, [as_number(name, value) for value in values])
        passed = np.zeros(len(self.cells), np.bool_)
        for rows in self._postings.rows_with(name, list(map(str if name == ITEM else spell_category, values))):
            passed[rows] = True
        return passed

    def _within(self, bounds: Mapping[str, float | None]) -> Bools:
        name = self.cells.name
        if unknown := set(bounds) - {"min", "max"}:
            raise UserError(f"A range on '{name}' takes 'min' and 'max', not '{unknown.pop()}'.")
        if self.cells.dtype.is_nested():
            raise UserError(f"'{name}' holds lists, so filter it by values and not by a range.")
        low, high = bounds.get("min"), bounds.get("max")
        passed = self._numbers >= (-np.inf if low is None else as_number(name, low))
        return passed if high is None else passed & (self._numbers <= as_number(name, high))

    @cached_property
    def _numbers(self) -> Floats:
        return (parse_numbers(self.cells) if self.cells.dtype == pl.String else self.cells.cast(pl.Float64)).to_numpy()

    @cached_property
    def _postings(self) -> Postings:
        return self.stored if self.stored and self.stored.covers(self.cells.name) else Postings.of([self.cells])
