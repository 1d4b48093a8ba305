"""One of the user's tables, both as written and as read, so that a fault can be traced to its row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components.data.reading import FILE, REST, ROW
from recfunnel.components.data.schema import Column
from recfunnel.components.data.values import flattened

EXAMPLES = 3


@dataclass(frozen=True)
class Example:
    file: str
    row: int
    value: str | None = None

    def __str__(self) -> str:
        place = f"{self.file} row {self.row}"
        return place if self.value is None else f"{place} ({self.value[:60]!r})"


@dataclass(frozen=True)
class LeftOut:
    table: str
    reason: str
    count: int
    examples: tuple[Example, ...]

    def __str__(self) -> str:
        rows = "row" if self.count == 1 else "rows"
        places = ", ".join(map(str, self.examples))
        return f"{self.table}: left out {self.count:,} {rows} {self.reason}: {places}."


@dataclass(frozen=True)
class Source:
    """`text` has the user's column names and `typed` has ours, once `typed_as` is done. Their rows correspond."""

    name: str
    pattern: str
    text: pl.DataFrame
    columns: Sequence[Column] = ()
    typed: pl.DataFrame = field(default_factory=pl.DataFrame)
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    _counts: dict[str, pl.DataFrame] = field(default_factory=dict, init=False, repr=False, compare=False)

    def typed_as(self, columns: Sequence[Column]) -> Self:
        found = [column for column in columns if column.given in self.text.columns]
        text = self.text.with_columns(**{column.given: column.kind.tidy(self.text[column.given]) for column in found})
        typed = pl.DataFrame({column.name: column.kind.parse(text[column.given]) for column in found})
        return replace(self, text=text, columns=columns, typed=typed)

    def without_repeats(self) -> Self:
        cells = self.text.drop(FILE, ROW, pl.selectors.by_dtype(pl.Null))
        # Comparing whole rows is slow, so only those that share a hash are compared.
        hashes = cells.hash_rows()
        ordered = np.sort(hashes.to_numpy())
        alike = hashes.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()).arg_true()
        repeats = alike.filter(cells[alike].select(~pl.struct(pl.all()).is_first_distinct()).to_series())
        rows = pl.repeat(False, cells.height, eager=True).scatter(repeats, True)
        return self.leave_out(rows, "that repeat an earlier row exactly")

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, f"{self.name}: {note}"))

    @property
    def header(self) -> list[str]:
        return self.text.drop(FILE, ROW, REST, strict=False).columns

    @property
    def has_all_columns(self) -> bool:
        return self.typed.width == len(self.columns)

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def unreadable(self, column: Column) -> pl.Series:
        """Whether each row has something written in the column that is not of its kind."""
        is_lost = self.typed[column.name].is_null() & self.text[column.given].is_not_null()
        return is_lost & bool(column.kind.accepts)

    def holds(self, ids: pl.Series) -> pl.Series:
        """Whether each id is in this table's column of the same name."""
        return ids.is_in(self.typed[ids.name].implode())

    def counts(self, name: str) -> pl.DataFrame:
        """Each distinct value of a column, with its `rows`. It is kept, as several checks ask for it."""
        if name not in self._counts:
            counted = self.typed.lazy().drop_nulls(name).group_by(name).len("rows")
            self._counts[name] = counted.collect(engine="streaming")
        return self._counts[name]

    def count_unknown_to(self, table: Source, key: str) -> int:
        counts = self.counts(key)
        return int(counts["rows"].filter(~table.holds(counts[key])).sum())

    def examples(self, indices: Iterable[int], column: Column | None = None) -> tuple[Example, ...]:
        """Where the first few of these rows are, and what the column says there."""
        first = self.text.select(pl.all().gather(list(islice(indices, EXAMPLES))))
        values = flattened(first[column.given]).to_list() if column else [None] * first.height
        return tuple(map(Example, first[FILE], first[ROW], values, strict=True))

    def leave_out(self, rows: pl.Series, reason: str, column: Column | None = None) -> Self:
        """The source without these rows, and with a record of them."""
        rows = rows.fill_null(False)
        if not rows.any():
            return self
        record = LeftOut(self.name, reason, int(rows.sum()), self.examples(rows.arg_true(), column))
        return replace(self.only(~rows), left_out=(*self.left_out, record))

    def only(self, rows: pl.Series) -> Self:
        typed = self.typed.filter(rows) if self.typed.width else self.typed
        return replace(self, text=self.text.filter(rows), typed=typed)
