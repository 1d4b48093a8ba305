"""The clean tables that training starts from."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recfunnel.components.columns import ITEM, TIME, USER

JUDGED = "judged"
RATED = "rated"


@dataclass(frozen=True)
class Dataset:
    """Typed tables under the names of `columns`.

    `events` is in time order, with ties in file order. It has USER and ITEM (text), TIME (epoch seconds,
    Float64) and CLICKED (Boolean, all true in a log of positives), none with nulls. Where the config names
    them, it also has REQUEST, EVENT_ID and the context columns (text) and POSITION, DWELL and SCORE (Float64).
    These may be null; a row with no REQUEST is a request of its own.

    With rows from the event log it has all of those. It may also have JUDGED (Boolean): whether the row is an
    impression that would be there clicked or not. Only those tell of a click rate. Without the column, all do.
    RATED (Boolean) comes with the event log, and marks the rows that count in an item's click rate: the log's that
    are judged, and all of files that hold skips.

    `users` and `items` have one row for each USER or ITEM. Their numeric columns are Float64, their lists
    are List(String), and all others are text. A missing value is null. `unlisted` has the ITEM of each row of
    `items` that is hidden or was withdrawn. `reborn` has each USER who was forgotten, at TIME, and came back.

    `float_ids` names USER, ITEM or both if a file spells their ids as `17850.0`, which the tables have as `17850`.

    What the event log received after `read_at`, by its own clock, is not in the tables.
    """

    events: pl.DataFrame
    users: pl.DataFrame | None = None
    items: pl.DataFrame | None = None
    read_at: float = 0.0
    unlisted: pl.DataFrame | None = None
    reborn: pl.DataFrame | None = None
    float_ids: tuple[str, ...] = ()

    def reborn_since(self, moment: float) -> list[str]:
        """The users whose ids weights from before `moment` know, but as someone who has been forgotten."""
        return [] if self.reborn is None else self.reborn.filter(pl.col(TIME) > moment)[USER].to_list()

    def is_listed(self, item_ids: pl.Series) -> NDArray[np.bool_]:
        """Which of the items may be recommended: those of `items`, or else of `events`, but for the unlisted."""
        known = (self.events if self.items is None else self.items)[ITEM]
        listed = known if self.unlisted is None else known.filter(~known.is_in(self.unlisted[ITEM].implode()))
        return item_ids.is_in(listed.implode()).to_numpy()

    def fingerprint(self) -> str:
        """A digest of the content, whatever files it came from."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, table in self._tables().items():
            digest.update(f"{name} {table.height} {sorted(table.columns)}".encode())
            for rows in table.select(sorted(table.columns)).iter_slices(1_000_000):
                for part in chain.from_iterable(map(_content, rows)):
                    digest.update(part)
        return digest.hexdigest()[:16]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self._tables().items():
            table.write_parquet(folder / f"{name}.parquet")
        (folder / "facts.json").write_text(json.dumps([self.read_at, self.float_ids]))

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = {path.stem: pl.read_parquet(path) for path in folder.glob("*.parquet")}
        read_at, float_ids = json.loads((folder / "facts.json").read_text())
        return cls(**tables, read_at=read_at, float_ids=tuple(float_ids))

    def _tables(self) -> dict[str, pl.DataFrame]:
        return {name: table for name, table in vars(self).items() if isinstance(table, pl.DataFrame)}


def _content(cells: pl.Series) -> Iterator[bytes]:
    """Not Polars' own hashes, whose values change between its releases."""
    yield np.packbits(cells.is_null().to_numpy()).tobytes()
    cells = cells.drop_nulls()
    if cells.dtype == pl.List:
        yield cells.list.len().to_numpy().tobytes()
        yield from _content(cells.explode())
    elif cells.dtype == pl.String:
        yield cells.str.len_bytes().to_numpy().tobytes()
        yield cells.str.join().item().encode()
    else:
        yield cells.cast(pl.Float64).to_numpy().tobytes()
