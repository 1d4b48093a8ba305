"""The clean tables that training starts from."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import polars as pl


@dataclass(frozen=True)
class Dataset:
    """Typed tables under the names of `columns`.

    `events` is in time order, with ties in file order. It has USER and ITEM (text), TIME (epoch seconds,
    Float64) and CLICKED (Boolean, all true in a log of positives), none with nulls. Where the config names
    them, it also has REQUEST and the context columns (text) and POSITION, DWELL and SCORE (Float64).

    `users` and `items` have one row for each USER or ITEM. Their numeric columns are Float64, their lists
    are List(String), and all others are text. A missing value is null.
    """

    events: pl.DataFrame
    users: pl.DataFrame | None = None
    items: pl.DataFrame | None = None

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            if (table := getattr(self, field.name)) is not None:
                table.write_parquet(folder / f"{field.name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**{path.stem: pl.read_parquet(path) for path in folder.glob("*.parquet")})
