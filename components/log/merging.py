"""The user's files and the event log, as one dataset."""

import math

import numpy as np
import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, POSITION, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.config.sources import TableSource
from recfunnel.components.data.dataset import JUDGED, RATED, Dataset
from recfunnel.components.data.ids import FLOAT, as_in_files
from recfunnel.components.data.limits import check_rows
from recfunnel.components.errors import UserError
from recfunnel.components.features.judging import judged
from recfunnel.components.log import tables
from recfunnel.components.log.examples import HAPPENED, IMPRESSION_ID, logged_rows
from recfunnel.components.log.frames import fetch
from recfunnel.components.log.overlap import twins
from recfunnel.components.log.store import EventLog
from recfunnel.components.log.upserts import FileMemory, overlaid, read_upserts, with_changes, withdrawn


def merged(
    files: Dataset, log: EventLog, config: Config, read_at: float, users: FileMemory | None, items: FileMemory | None
) -> Dataset:
    """With what the log had received by `read_at`, a reading of its clock, and without the users it has forgotten."""
    window = 60.0 * config.log.attribution_minutes
    logged = logged_rows(log, read_at, window, config)
    if logged is not None:
        logged = logged.with_columns(_spelled(logged[key], key, files) for key in (USER, ITEM))
    events, kept = _combined(files.events, logged, window)
    del logged
    profiles, item_upserts = read_upserts(log, tables.users), read_upserts(log, tables.items)
    profiles = profiles.with_columns(_spelled(profiles["id"], USER, files))
    item_upserts = item_upserts.with_columns(_spelled(item_upserts["id"], ITEM, files))
    check_rows("events", len(events), "the files and the event log together")

    # Read last, so that a user who was forgotten during the other readings leaves nothing behind.
    user_table = files.users
    named = [events[USER], profiles["id"], *([] if user_table is None else [user_table[USER]])]
    if forgotten := _forgotten(log, named, USER in files.float_ids):
        kept &= events.select(_is_later(TIME, USER, forgotten)).to_series()
        profiles = profiles.filter(_is_later("received", "id", forgotten))
        user_table = None if user_table is None else user_table.filter(~pl.col(USER).is_in(list(forgotten)))
        if not (events[CLICKED] & kept).any():
            raise UserError("No click is left to train on: all were made by users who have been forgotten.")

    events = _in_order(events, kept)
    profiles = with_changes(profiles, user_table, USER, users)
    item_upserts = with_changes(item_upserts, files.items, ITEM, items)
    unlisted = withdrawn(item_upserts)
    reborn = pl.DataFrame(list(forgotten.items()), {USER: pl.String, TIME: pl.Float64}, orient="row").sort(USER)
    if forgotten:
        active = pl.concat([events[USER], profiles["id"]])
        reborn = reborn.filter(pl.col(USER).is_in(active.filter(active.is_in(list(forgotten))).implode()))
    return Dataset(
        events,
        _upserted(user_table, events[USER], config.users, profiles, read_at),
        _upserted(files.items, events[ITEM], config.items, item_upserts, read_at),
        read_at,
        unlisted.to_frame(ITEM) if len(unlisted) else None,
        reborn if len(reborn) else None,
        files.float_ids,
    )


def _spelled(ids: pl.Series, key: str, files: Dataset) -> pl.Series:
    if key not in files.float_ids:
        return ids
    known = (files.events, files.users if key == USER else files.items)
    return as_in_files(ids, [table[key] for table in known if table is not None])


def _combined(filed: pl.DataFrame, logged: pl.DataFrame | None, window: float) -> tuple[pl.DataFrame, pl.Series]:
    """The rows of both, and which to keep.

    Of an event that both have, the file's row is kept, unless only the log's can teach the click model.
    """
    if logged is None:
        return filed, _all_of(filed)
    has_skips = not filed[CLICKED].all()
    own = filed.with_columns(pl.Series(JUDGED, judged(filed) & has_skips), pl.lit(has_skips).alias(RATED))
    pairs = twins(filed, logged, window)
    from_log = logged[JUDGED].gather(pairs["logged"]) & ~own[JUDGED].gather(pairs["filed"])
    if (~from_log).sum() == len(logged):
        return filed, _all_of(filed)
    first_position = 0 if POSITION in filed.columns and filed[POSITION].min() == 0 else 1
    logged = logged.drop(HAPPENED, IMPRESSION_ID).with_columns(
        pl.col(POSITION) + first_position, pl.col(JUDGED).alias(RATED)
    )
    both = pl.concat([own, logged], how="diagonal")
    doubles = pl.concat([pairs["filed"].filter(from_log), pairs["logged"].filter(~from_log) + len(own)])
    return both, _all_of(both).scatter(doubles, False)


def _all_of(rows: pl.DataFrame) -> pl.Series:
    return pl.repeat(True, len(rows), eager=True)


def _in_order(events: pl.DataFrame, kept: pl.Series) -> pl.DataFrame:
    """With one copy at most. There is none where the log only continues the files."""
    if events[TIME].is_sorted():
        return events if kept.all() else events.filter(kept)
    order = np.argsort(events[TIME].to_numpy(), kind="stable").astype(np.uint32)
    return events[pl.Series(order[kept.to_numpy()[order]])]


def _forgotten(log: EventLog, named: list[pl.Series], as_floats: bool) -> dict[str, float]:
    """When each of the named users who has a tombstone was last forgotten, under either spelling of the id."""
    tombstones = dict(fetch(log, tables.tombstones.select()).iter_rows())
    if not tombstones:
        return {}
    user_ids = pl.concat(named).to_frame().lazy().unique().collect(engine="streaming").to_series()
    own = set(user_ids.filter(user_ids.str.contains(FLOAT)))
    found = [
        (time, user_id)
        for ending in (("", ".0") if as_floats else ("",))
        for user_id in user_ids
        if (time := tombstones.get(tables.digest(user_id + ending))) and not (ending and user_id + ending in own)
    ]
    return {user_id: time for time, user_id in sorted(found)}


def _is_later(time: str, user: str, forgotten: dict[str, float]) -> pl.Expr:
    return pl.col(time) > pl.col(user).replace_strict(forgotten, default=-math.inf, return_dtype=pl.Float64)


def _upserted(
    table: pl.DataFrame | None, seen: pl.Series, source: TableSource | None, upserts: pl.DataFrame, read_at: float
) -> pl.DataFrame | None:
    """With no file, the ids `seen` in the events stand for one."""
    if upserts.is_empty():
        return table
    base = seen.unique(maintain_order=True).to_frame() if table is None else table
    result = overlaid(base, seen.name, source, upserts, read_at)
    return table if result.equals(base) else result
