"""Logs that record a click apart from its impression, brought to one row for each item shown."""

from dataclasses import replace
from typing import Literal

import polars as pl

from recfunnel.components.columns import CLICKED, DISLIKED, DWELL, EVENT_ID, ITEM, POSITION, REQUEST, TIME, USER
from recfunnel.components.data.dataset import JUDGED
from recfunnel.components.data.limits import check_rows
from recfunnel.components.data.schema import SHOWN, added_column
from recfunnel.components.data.source import Source

_ROW, _IMPRESSION = "row", "impression"
_TOLD_BY_THE_CLICK = (CLICKED, DWELL, DISLIKED, EVENT_ID)
_SOME = 0.2
_ALWAYS = 0.95


def merge_clicks(events: Source, window: float) -> Source:
    """Each click marks its impression as clicked, and goes. A click with no impression stays as it is."""
    is_faulty = pl.any_horizontal(map(events.unreadable, events.columns))  # Such rows stay, to be reported.
    log = events.typed.with_row_index(_ROW).filter(~is_faulty).drop_nulls([USER, ITEM, TIME, CLICKED])
    pairs = _pair_up(log, window)
    last = pairs.unique(_IMPRESSION, keep="last")
    typed = events.typed.with_columns(
        cells.clone().scatter(last[_IMPRESSION], cells.gather(last[_ROW]).fill_null(cells.gather(last[_IMPRESSION])))
        for cells in events.typed.select(name for name in _TOLD_BY_THE_CLICK if name in log.columns)
    )
    stays = pl.repeat(True, typed.height, eager=True).scatter(pairs[_ROW], False)
    alone = int(log[CLICKED].sum()) - pairs.height
    note = f"{pairs.height:,} clicks were merged into {last.height:,} impressions"
    merged = replace(events, typed=typed)
    # Where hardly any click has an impression, each row is one. Elsewhere a lone click says nothing of a click rate.
    if alone and pairs.height >= _SOME * (pairs.height + alone):
        columns = [*events.columns, added_column(JUDGED, events.column(CLICKED).given)]
        merged = replace(merged, typed=typed.with_columns((~events.typed[CLICKED]).alias(JUDGED)), columns=columns)
    return merged.only(stays).noting(f"{note}, and {alone:,} had none." if alone else f"{note}.")


def _pair_up(log: pl.DataFrame, window: float) -> pl.DataFrame:
    """A click's impression is in its own request or, failing that, the last one within `window` seconds."""
    log = log.select(name for name in (_ROW, USER, ITEM, TIME, REQUEST, CLICKED) if name in log.columns)
    clicks = log.filter(CLICKED).sort(TIME, maintain_order=True)
    shown = log.filter(~pl.col(CLICKED)).join(clicks, on=[USER, ITEM], how="semi", maintain_order="left")
    shown = shown.sort(TIME, maintain_order=True).rename({_ROW: _IMPRESSION})

    def nearest(*keys: str, later: bool = False, within: float | None = None) -> pl.Series:
        strategy: Literal["forward", "backward"] = "forward" if later else "backward"
        by = [USER, ITEM, *keys]
        found = clicks.join_asof(shown, on=TIME, by=by, strategy=strategy, tolerance=within, check_sortedness=False)
        return found[_IMPRESSION]

    # Clocks differ, so a request's impression may be dated after its click.
    by_request = [nearest(REQUEST), nearest(REQUEST, later=True)] if REQUEST in log.columns else []
    return clicks.select(_ROW, pl.coalesce(*by_request, nearest(within=window)).alias(_IMPRESSION)).drop_nulls()


def unfold_slates(events: Source, window: float) -> Source:
    """To rows that are clicks and list what was shown, adds an impression of each item in the list."""
    check_rows("events", int(events.typed[SHOWN].list.len().sum()), f"the lists of {events.pattern}")
    log = events.typed.with_row_index(_ROW).with_columns(_slate_ids(events.typed, window))
    slates = log.drop_nulls(SHOWN).sort(TIME, maintain_order=True)
    # Some logs put the clicked item first, and then the order would give the label away.
    is_ordered = slates.select((pl.col(SHOWN).list.first() == pl.col(ITEM)).mean().fill_null(0) < _ALWAYS).item()
    places = pl.int_ranges(1, pl.col(SHOWN).list.len() + 1).cast(pl.List(pl.Float64))
    shown = (
        slates.select(pl.exclude(ITEM, POSITION, *_TOLD_BY_THE_CLICK), places.alias(POSITION))
        .rename({SHOWN: ITEM})
        .explode(ITEM, POSITION)
        .unique([USER, REQUEST, ITEM], keep="first", maintain_order=True)
        .with_columns(pl.lit(False).alias(CLICKED))
    )
    clicks = log.filter(pl.col(ITEM).is_not_null() | pl.col(SHOWN).is_null()).drop(SHOWN)
    parts = [shown if is_ordered else shown.drop(POSITION), clicks.with_columns(pl.lit(True).alias(CLICKED))]
    typed = pl.concat(parts, how="diagonal").sort(_ROW, maintain_order=True)

    given = {column.name: column for column in events.columns}
    lists = given.pop(SHOWN).given
    text = events.text.drop(lists)[typed[_ROW]].with_columns(typed[ITEM].alias(given[ITEM].given))
    # What only the click tells is not missing from the impressions.
    for name in {POSITION, *_TOLD_BY_THE_CLICK}.intersection(given):
        text = text.with_columns(pl.when(typed[CLICKED]).then(pl.col(given[name].given)))
    added = [added_column(name, lists) for name in typed.columns if name not in (_ROW, *given)]
    columns = [*given.values(), *added]
    text = text.with_columns(pl.lit("").alias(lists))
    return replace(events, text=text, typed=typed.select(column.name for column in columns), columns=columns)


def _slate_ids(log: pl.DataFrame, window: float) -> pl.Series:
    """The request ids. Where there is none, a user's rows with one list and no long pause share a new one."""
    rows = log.with_row_index(_ROW).sort(TIME, maintain_order=True).with_columns(pl.col(SHOWN).list.join("\n"))
    begins = (pl.col(TIME).diff() > window).fill_null(True)
    first_row = pl.when(begins).then(_ROW).forward_fill().over(USER, SHOWN)
    made = pl.when(pl.col(SHOWN).is_not_null()).then(pl.format("slate {}", first_row))
    own = [REQUEST] if REQUEST in log.columns else []
    return rows.with_columns(pl.coalesce(*own, made).alias(REQUEST)).sort(_ROW)[REQUEST]
