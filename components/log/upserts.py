"""Upserts laid over the rows of the users file or the items file."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic_core import from_json
from sqlalchemy import Table, select

from recfunnel.components.config.sources import TableSource
from recfunnel.components.live.cells import retyped_row
from recfunnel.components.log.frames import fetch
from recfunnel.components.log.records import Cell
from recfunnel.components.log.store import EventLog

_CHANGED, _REMOVED = "changed", "removed"


@dataclass(frozen=True)
class FileMemory:
    """Tells when each row of a file last changed, from hashes of its cells kept at `path` between readings.

    A row that differs from the last reading is taken to have changed at `written_at`, the file's own time.
    """

    path: Path
    written_at: float

    def changes(self, table: pl.DataFrame, key: str, upserted: pl.Series) -> pl.DataFrame:
        """The `id` of each row, when it `changed`, and whether it was `removed`, which is kept only if `upserted`."""
        # A column is compared only with itself as read and hashed the same way, so a new config changes no row.
        hashes = {
            f"{name}:{kind}:{pl.__version__}": pl.col(name).hash() for name, kind in table.drop(key).schema.items()
        }
        rows = table.select(id=key, **hashes).with_columns(changed=0.0, removed=False)
        if self.path.exists():
            before = pl.read_parquet(self.path, glob=False)
            compared = ["id", _REMOVED, *(name for name in hashes if name in before.columns)]
            gone = before.select("id", removed=True).filter(pl.col("id").is_in(upserted.implode()))
            rows = pl.concat([rows, gone.join(rows, on="id", how="anti")], how="diagonal").drop(_CHANGED)
            unchanged = before.select(*compared, _CHANGED)
            rows = rows.join(unchanged, on=compared, how="left", nulls_equal=True)
            rows = rows.with_columns(pl.col(_CHANGED).fill_null(self.written_at))
        draft = self.path.with_suffix(".draft")
        rows.write_parquet(draft)
        draft.replace(self.path)
        return rows.select("id", _CHANGED, _REMOVED)


def read_upserts(log: EventLog, table: Table) -> pl.DataFrame:
    """In order of first upsert."""
    return fetch(log, select(*table.c["id", "received", "hidden", "cells"]).order_by(table.c.first_revision))


def with_changes(
    upserts: pl.DataFrame, table: pl.DataFrame | None, key: str, memory: FileMemory | None
) -> pl.DataFrame:
    """The upserts, each with the last change of the file's row: never, if there is none."""
    if table is None or memory is None:
        return upserts.with_columns(changed=0.0, removed=False)
    changes = memory.changes(table, key, upserts["id"])
    joined = upserts.join(changes, on="id", how="left", maintain_order="left")
    return joined.with_columns(pl.col(_CHANGED).fill_null(0), pl.col(_REMOVED).fill_null(False))


def overlaid(
    table: pl.DataFrame, key: str, source: TableSource | None, upserts: pl.DataFrame, read_at: float
) -> pl.DataFrame:
    """With the cells upserted by `read_at`, but for those that the file has overruled since. New ids come last."""
    in_file, added = set(table.columns), []
    given: defaultdict[str, dict[str, Cell]] = defaultdict(dict)
    for id_, received, hidden, text, changed, removed in upserts.iter_rows():
        cells = {name: cell for name, cell in from_json(text).items() if cell[1] <= read_at and name != key}
        if cells or hidden or received <= read_at:
            added.append(id_)
        standing = {
            name: value for name, (value, at) in cells.items() if at > changed or removed or name not in in_file
        }
        for name, value in retyped_row(standing, source).items():
            given[name][id_] = value
    new = pl.DataFrame({key: added}, {key: pl.String}).join(table, on=key, how="anti", maintain_order="left")
    table = pl.concat([table, new], how="diagonal")
    for name, values in given.items():
        column = pl.Series(name, list(values.values()), table.schema.get(name, pl.String))
        if name not in in_file:
            table = table.with_columns(pl.lit(None, column.dtype).alias(name))
        table = table.update(pl.DataFrame([pl.Series(key, list(values)), column]), on=key, include_nulls=True)
    return table


def withdrawn(upserts: pl.DataFrame) -> pl.Series:
    """The ids that are hidden, or that left the file after their last upsert."""
    return upserts.filter(pl.col("hidden") | (pl.col(_REMOVED) & (pl.col(_CHANGED) > pl.col("received"))))["id"]
