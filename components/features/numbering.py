"""A log with numbers for its ids, which takes a third of the memory."""

import numpy as np
import polars as pl

from recfunnel.components import columns
from recfunnel.components.arrays import Ints
from recfunnel.components.columns import EVENT_ID, ITEM, USER
from recfunnel.components.features.vocabulary import Vocabulary


def with_every_id(table: pl.DataFrame | None, logged_ids: pl.Series) -> pl.DataFrame:
    """The table, followed by an empty row for each id that only the log has."""
    key = logged_ids.name
    if table is None:
        return logged_ids.unique(maintain_order=True).to_frame()
    unlisted = logged_ids.filter(~logged_ids.is_in(table[key].implode())).unique(maintain_order=True)
    return pl.concat([table.select(key, pl.exclude(key)), unlisted.to_frame()], how="diagonal")


def numbered(events: pl.DataFrame, users: Vocabulary, items: Vocabulary) -> pl.DataFrame:
    return events.drop(EVENT_ID, strict=False).with_columns(
        pl.Series(USER, users.numbers(events[USER])),
        pl.Series(ITEM, items.numbers(events[ITEM])),
        pl.selectors.starts_with(columns.context("")).cast(pl.Categorical),
    )


def grouping(groups: Ints) -> Ints:
    """A stable `argsort`, which is several times quicker as a plain sort of each number with its row."""
    keys = groups.astype(np.int64) << 32
    keys |= np.arange(len(groups), dtype=np.int32)
    keys.sort()
    return keys.astype(np.int32)
