"""The users, or the items: their ids, their columns and their features."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components.arrays import Bools, map_array, map_table, save_table
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.features.fields import Bags, Layout
from recfunnel.components.features.float_ids import FloatIds
from recfunnel.components.features.vocabulary import IdTable, Vocabulary


@dataclass(frozen=True)
class Entities:
    """Row n - 1 of `table`, whose first column is the id, is number n. The arrays are indexed by number.

    `listed` says which may be recommended, and so is false for every user. `float_ids` is as in a `Dataset`.
    """

    table: pl.DataFrame
    features: Bags
    listed: Bools
    float_ids: bool = False

    def __len__(self) -> int:
        return len(self.listed)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary_of(self.table.to_series())

    def _vocabulary_of(self, ids: pl.Series | IdTable) -> Vocabulary:
        return (FloatIds if self.float_ids else Vocabulary)(ids)

    @classmethod
    def encode(cls, side: str, table: pl.DataFrame, layout: Layout, dataset: Dataset) -> Self:
        """An id that `layout` lacks has no feature."""
        values = {
            name: _from_number_0(table[name.removeprefix(f"{side}.")])
            for name in layout.fields
            if name.startswith(f"{side}.")
        }
        numbers = np.arange(len(table) + 1)
        features = Bags.join([Bags.of(numbers * (numbers < layout.id_count)), layout.encode(values, len(numbers))])
        ids = table.to_series()
        listed = dataset.is_listed(ids) if side == "item" else np.zeros(len(ids), np.bool_)
        return cls(table, features, np.append(False, listed), ids.name in dataset.float_ids)

    def with_arrays(self, features: Bags, listed: Bools) -> Self:
        """Shares the vocabulary, which may have grown past the table."""
        other = replace(self, features=features, listed=listed)
        vars(other)["vocabulary"] = self.vocabulary
        return other

    def save(self, folder: Path) -> None:
        self.features.save(folder / "features")
        self.vocabulary.table.save(folder / "ids")
        save_table(self.table, folder / "table.arrow")
        np.save(folder / "listed.npy", self.listed)
        if self.float_ids:
            (folder / "float_ids").touch()

    @classmethod
    def load(cls, folder: Path) -> Self:
        loaded = cls(
            map_table(folder / "table.arrow"),
            Bags.load(folder / "features"),
            map_array(folder / "listed.npy"),
            (folder / "float_ids").exists(),
        )
        vars(loaded)["vocabulary"] = loaded._vocabulary_of(IdTable.load(folder / "ids"))
        return loaded


def _from_number_0(cells: pl.Series) -> pl.Series:
    return pl.concat([cells.clear(1), cells])
