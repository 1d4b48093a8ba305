"""The users, or the items: their ids, their columns and their features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components.arrays import Bools, map_array, map_table, save_table
from recfunnel.components.features.fields import Bags, Layout
from recfunnel.components.features.vocabulary import IdTable, Vocabulary


@dataclass(frozen=True)
class Entities:
    """Row n - 1 of `table`, whose first column is the id, is number n. The arrays are indexed by number.

    `listed` is false for those that only the log mentions, although there is a file that should list them.
    """

    table: pl.DataFrame
    features: Bags
    listed: Bools

    def __len__(self) -> int:
        return len(self.listed)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.table.to_series())

    @classmethod
    def encode(cls, side: str, table: pl.DataFrame, listed_count: int, layout: Layout) -> Self:
        """The first `listed_count` rows of `table` are the listed ones. An id that `layout` lacks has no feature."""
        values = {
            name: [None, *table[name.removeprefix(f"{side}.")].to_list()]
            for name in layout.fields
            if name.startswith(f"{side}.")
        }
        numbers = np.arange(len(table) + 1)
        features = Bags.join([Bags.of(numbers * (numbers < layout.id_count)), layout.encode(values, len(numbers))])
        return cls(table, features, listed=(numbers > 0) & (numbers <= listed_count))

    def with_arrays(self, features: Bags, listed: Bools) -> Self:
        """Shares the vocabulary, which may have grown past the table."""
        other = type(self)(self.table, features, listed)
        vars(other)["vocabulary"] = self.vocabulary
        return other

    def save(self, folder: Path) -> None:
        self.features.save(folder / "features")
        self.vocabulary.table.save(folder / "ids")
        save_table(self.table, folder / "table.arrow")
        np.save(folder / "listed.npy", self.listed)

    @classmethod
    def load(cls, folder: Path) -> Self:
        loaded = cls(
            map_table(folder / "table.arrow"), Bags.load(folder / "features"), map_array(folder / "listed.npy")
        )
        vars(loaded)["vocabulary"] = Vocabulary(IdTable.load(folder / "ids"))
        return loaded


def with_every_id(table: pl.DataFrame | None, logged_ids: pl.Series) -> tuple[pl.DataFrame, int]:
    """The table, followed by an empty row for each id that only the log has; and how many rows are listed."""
    key = logged_ids.name
    logged = logged_ids.unique(maintain_order=True).to_frame()
    if table is None:
        return logged, len(logged)
    unlisted = logged.join(table, on=key, how="anti", maintain_order="left")
    return pl.concat([table.select(key, pl.exclude(key)), unlisted], how="diagonal"), len(table)
