"""The parts of a score, laid out for a heat map."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from recfunnel.components.columns import ITEM
from recfunnel.components.explanation.results import TREND, Part

ANY_USER = "any user"


@dataclass(frozen=True)
class Grid:
    """A row for each of the request's fields and a column for each of the item's. The cells sum as the parts do.

    The last row is what the item scores for any user: each field's own weight, and half of each pair of the
    item's fields that it is in. A cell that no part falls in is None.
    """

    rows: list[str]
    columns: list[str]
    cells: list[list[float | None]]

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Self:
        """The rows and columns with the largest cells come first."""
        sums = defaultdict[tuple[str, str], float](float)
        for part in parts:
            first = part.fields[0]
            is_items_own = first in (ITEM, TREND) or first.startswith("item.")
            row, columns = (ANY_USER, part.fields) if is_items_own else (first, part.fields[1:])
            for column in columns:
                sums[row, column] += part.value / len(columns)
        by_size = sorted(sums, key=lambda cell: -abs(sums[cell]))
        rows = sorted(dict.fromkeys(row for row, _ in by_size), key=ANY_USER.__eq__)
        across = sorted(dict.fromkeys(column for _, column in by_size), key=TREND.__eq__)
        return cls(rows, across, [[sums.get((row, column)) for column in across] for row in rows])

    def among_columns(self) -> Self | None:
        """The cells of a user's column with an item's, which ids and past clicks dwarf. None if there is none."""
        parts = [
            Part((row, column), cell or 0.0)
            for row, cells in zip(self.rows, self.cells, strict=True)
            for column, cell in zip(self.columns, cells, strict=True)
            if row.startswith("user.") and column.startswith("item.")
        ]
        return self.of(parts) if parts else None

    def written(self, value: float) -> str:
        """With more decimals in a grid of small cells."""
        return f"{value:+z.{2 if self.largest >= 0.1 else 3}f}"

    @cached_property
    def largest(self) -> float:
        return max((abs(cell) for row in self.cells for cell in row if cell), default=1.0)
