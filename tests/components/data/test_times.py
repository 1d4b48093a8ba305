from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recfunnel.components.data.times import format_time, parse_time, parse_times
from recfunnel.components.errors import UserError

EVENING = datetime(2024, 5, 31, 18, 30, tzinfo=UTC).timestamp()
MIDNIGHT = datetime(2024, 5, 31, tzinfo=UTC).timestamp()
EPOCH_OR_ISO = [
    "1717180200",
    "1717180200.0",
    "1717180200000",
    "1717180200000000",
    "2024-05-31T18:30:00Z",
    "20240531T183000Z",
    "2024-05-31 18:30",
    "2024-05-31 18:30:00.000",
    "2024-05-31T20:30:00+02:00",
    "2024-05-31T15:00:00-0330",
    "2024-05-31 19:30:00+01",
]
OTHER_SPELLINGS = [
    "2024/05/31 18:30:00 UTC",
    "31.05.2024 18:30",
    "31/05/24 18:30",
    "5/31/2024 6:30 PM",
    "31 May 2024 18:30",
    "May 31, 2024, 6:30:00 pm",
    "Fri, 31 May 2024 18:30:00 GMT",
    "20240531183000",
]


def parse(*cells, time_format=None, zone="UTC"):
    return parse_times(pl.Series("when", cells, dtype=pl.String), time_format, zone).to_list()


@pytest.mark.parametrize("text", EPOCH_OR_ISO + OTHER_SPELLINGS)
def test_spellings_of_one_moment_agree(text):
    assert parse(text) == [EVENING]


@pytest.mark.parametrize("value", [*EPOCH_OR_ISO, EVENING, 1717180200000])
def test_a_single_time_is_read_as_a_column_is(value):
    assert parse_time(value) == EVENING


@pytest.mark.parametrize("text", ["2024-05-31", "20240531", "31-May-2024"])
def test_a_date_is_its_midnight(text):
    assert parse(text) == [MIDNIGHT]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(10**9, 4 * 10**9))
def test_a_formatted_time_reads_back(seconds):
    assert parse(format_time(seconds)) == [parse_time(format_time(seconds))] == [seconds]


def test_what_is_no_time_becomes_null():
    bad = ["soon", "2024-02-30", "2024-05-31 25:00", "2024-05-31 18:30 CEST", "inf", None]
    assert parse("2024-05-31", *bad) == [MIDNIGHT] + [None] * len(bad)


@pytest.mark.parametrize("value", ["", "soon", "nan", "-5", float("inf"), 1e300, "2024-13-01"])
def test_a_single_value_that_is_no_time_is_refused(value):
    with pytest.raises(UserError, match="not a time"):
        parse_time(value)


def test_one_row_settles_day_and_month_for_the_column():
    assert parse("01/02/2024", "31/05/2024") == parse("02/01/2024", "05/31/2024")


@pytest.mark.parametrize(
    ("text", "message"),
    [("01/02/2024", "day or the month first"), ("45443.77", "count of days"), ("1.71718E+12", "rounded")],
)
def test_a_doubtful_column_is_not_guessed_at(text, message):
    with pytest.raises(UserError, match=f"'when'.*{message}"):
        parse(text)


def test_a_format_settles_the_doubt():
    assert parse("01/02/2024", time_format="%d/%m/%Y") == parse("2024-02-01")
    assert parse("45443", time_format="%s") == [45443]
    assert parse("45443.7708333333", time_format="spreadsheet") == [EVENING]


@pytest.mark.parametrize(
    "text", ["2024-05-31 20:30:00", "31.05.2024 20:30", "31 May 2024 18:30 UTC", *EPOCH_OR_ISO[:6]]
)
def test_a_zone_applies_only_to_times_that_have_none(text):
    assert parse(text, zone="Europe/Berlin") == [EVENING]


def test_a_zone_applies_to_a_format_and_follows_summer_time():
    berlin = parse("31|05|2024 20:30", "31|01|2024 20:30", time_format="%d|%m|%Y %H:%M", zone="Europe/Berlin")
    assert berlin == parse("2024-05-31 18:30", "2024-01-31 19:30")
    assert parse("45443", time_format="%s", zone="Europe/Berlin") == [45443]
