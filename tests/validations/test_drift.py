from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recfunnel.components import columns
from recfunnel.components.columns import CLICKED, TIME
from recfunnel.components.durations import DAY
from recfunnel.validations import drift
from recfunnel.validations.profile import Profile

DEVICE = columns.context("device")


@pytest.fixture(scope="module")
def export(small_shop):
    return small_shop.dataset()


def part(export, start=0.0, end=1.0):
    first, last = export.events[TIME][0], export.events[TIME][-1]
    span = (first + share * (last - first) for share in (start, end))
    return replace(export, events=export.events.filter(pl.col(TIME).is_between(*span)))


def faults(shop, before, now, **limits):
    config = shop.config().updated(drift=limits)
    stored = Profile.model_validate_json(Profile.of(before, config).model_dump_json())
    return " ".join(drift.faults(now, stored, config))


@settings(max_examples=25)
@given(end=st.floats(0.05, 0.6), growth=st.floats(0, 0.4), rolls=st.booleans())
def test_an_export_that_grows_or_rolls_forward_passes(small_shop, export, end, growth, rolls):
    export = part(export, 0.2)  # In its first days the shop's old recommender learns, and the click rate really rises.
    assert faults(small_shop, part(export, 0, end), part(export, growth * rolls, end + growth)) == ""


def newer(change):
    def broken(export):
        old = part(export, end=0.8).events
        return replace(export, events=pl.concat([old, change(export.events[len(old) :])]))

    return broken


def events(change):
    return lambda export: replace(export, events=change(export.events))


def items(change):
    return lambda export: replace(export, items=change(export.items))


@pytest.mark.parametrize(
    ("break_", "says"),
    [
        (events(lambda rows: rows.head(len(rows) // 2)), "both exports cover have"),
        (events(lambda rows: rows.tail(len(rows) // 5)), "rows, down from"),
        (events(lambda rows: rows.gather_every(2)), "both exports cover have"),
        (events(lambda rows: pl.concat([rows, rows]).sort(TIME)), "both exports cover have"),
        (events(lambda rows: rows.with_columns(~pl.col(CLICKED))), "the click rate is"),
        (events(lambda rows: rows.with_columns(pl.col(TIME) - 400 * DAY)), "both exports cover have"),
        (newer(lambda rows: rows.gather_every(10)), "newer days"),
        (newer(lambda rows: rows.with_columns(pl.lit(False).alias(CLICKED))), "click rate of 0.0%"),
        (newer(lambda rows: rows.filter(CLICKED)), "click rate of 100.0%"),
        (newer(lambda rows: rows.with_columns(pl.lit(None, pl.String).alias(DEVICE))), "'device' in the newer"),
        (newer(lambda rows: rows.with_columns(pl.col(DEVICE).str.to_uppercase())), "'device' in the newer"),
        (items(lambda rows: rows.with_columns(pl.col("price") * 100)), "'price' in items has changed"),
        (items(lambda rows: rows.with_columns(price=pl.lit(None, pl.Float64))), "'price' in items is empty"),
        (items(lambda rows: rows.with_columns(pl.col("tags").list.head(0))), "'tags' in items is empty"),
        (items(lambda rows: rows.head(40)), "items have 40 rows"),
    ],
)
def test_a_broken_export_is_named(small_shop, export, break_, says):
    assert says in faults(small_shop, part(export, end=0.8), break_(export))


def test_a_column_that_moves_by_nature_passes(small_shop, export):
    dated = events(lambda rows: rows.with_columns((pl.col(TIME) // DAY % 7).cast(pl.String).alias(DEVICE)))(export)
    assert faults(small_shop, part(dated, end=0.97), dated) == ""
    dearer = items(lambda rows: rows.with_columns(pl.col("price") * 100))(export)
    assert faults(small_shop, export, dearer, ignore=["price"]) == ""


def daily(export, volumes):
    """An export that is cut at midnight, with that many events on each day."""
    times = [number * DAY + 1.0 + event for number, count in enumerate(volumes) for event in range(count)]
    rows = export.events.sample(len(times), with_replacement=True, seed=0)
    return replace(export, events=rows.with_columns(pl.Series(TIME, times)))


@pytest.mark.parametrize(
    ("before", "now", "says"),
    [
        ([2000] * 10, [2000] * 10 + [20_000], "The newest day has 20,000"),
        ([2000] * 10 + [40], [2000] * 10 + [40, 40], "The newer days have 40"),
        ([2000] * 10, [2000] * 7, "end 3 days earlier"),
    ],
)
def test_an_export_that_gains_a_day_at_a_time_is_judged_too(small_shop, export, before, now, says):
    assert says in faults(small_shop, daily(export, before), daily(export, now))
