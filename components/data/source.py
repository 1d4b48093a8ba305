"""One of the user's tables, both as written and as read, so that a fault can be traced to its row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import polars as pl

from recfunnel.components.data.reading import FILE, ROW, read_files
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
    """`text` has the user's column names and `typed` has ours. Their rows correspond."""

    name: str
    pattern: str
    columns: Sequence[Column]
    text: pl.DataFrame
    typed: pl.DataFrame
    left_out: tuple[LeftOut, ...] = ()

    @classmethod
    def read(cls, name: str, root: Path, pattern: str, columns: Sequence[Column]) -> Self:
        text = read_files(root, pattern, {column.given for column in columns})
        repeated = text.select(~pl.struct(pl.exclude(FILE, ROW)).is_first_distinct()).to_series()
        found = [column for column in columns if column.given in text.columns]
        tidy = {column.given: column.kind.tidy(text[column.given]) for column in found}
        text = text.with_columns(**tidy)
        typed = pl.DataFrame({column.name: column.kind.parse(text[column.given]) for column in found})
        source = cls(name, pattern, columns, text, typed)
        return source.leave_out(repeated, "that repeat an earlier row exactly") if found else source

    @property
    def header(self) -> list[str]:
        return self.text.drop(FILE, ROW).columns

    @property
    def has_all_columns(self) -> bool:
        return self.typed.width == len(self.columns)

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def holds(self, ids: pl.Series) -> pl.Series:
        """Whether each id is in this table's column of the same name."""
        return ids.is_in(self.typed[ids.name].implode())

    def examples(self, indices: Iterable[int], column: Column | None = None) -> tuple[Example, ...]:
        """Where the first few of these rows are, and what the column says there."""
        first = self.text.select(pl.all().gather(list(islice(indices, EXAMPLES))))
        values = flattened(first[column.given]).to_list() if column else [None] * first.height
        return tuple(map(Example, first[FILE], first[ROW], values))

    def leave_out(self, rows: pl.Series, reason: str, column: Column | None = None) -> Self:
        """The source without these rows, and with a record of them."""
        rows = rows.fill_null(False)
        if not rows.any():
            return self
        record = LeftOut(self.name, reason, int(rows.sum()), self.examples(rows.arg_true(), column))
        return replace(
            self,
            text=self.text.filter(~rows),
            typed=self.typed.filter(~rows),
            left_out=(*self.left_out, record),
        )
