"""Times as epoch seconds. A time with no zone is UTC, unless the config names one."""

from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from recfunnel.components.data.values import all_match, parse_numbers
from recfunnel.components.durations import DAY
from recfunnel.components.errors import UserError

YEAR_1980 = 315_532_800

_YEAR_10000 = 253_402_300_800
_WHERE_TO_SAY = "Give it as time_format under [events], or to init as --time-format."
_SPREADSHEET, _SPREADSHEET_1970 = "spreadsheet", 25_569
_SPREADSHEET_DAYS = (36_526, 55_000)  # from 2000 to 2050
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)(Z?))?$"
_DATE_AND_CLOCK = (
    r"(?i)^(?<date>[^:]+?)"
    r"(?:[T ,]+(?<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?)"
    r" ?(?<utc>Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours>[01]\d):?(?<minutes>[0-5]\d)?)?)?$"
)
_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?"
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"]
_DATES = [
    *["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"],
    *["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%a, %d %B %Y"],
]
_DAY_FIRST = ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]


class UnreadableTimeError(UserError, ValueError):
    """Also a ValueError, so that a request schema reports it against the field."""


def parse_time(value: str | float) -> float:
    """One time, from an epoch number or ISO 8601 text."""
    with suppress(ValueError, OverflowError):
        seconds = _epoch_or_iso(value)
        if 0 <= seconds < _YEAR_10000:
            return seconds
    raise UnreadableTimeError(f"{value!r} is not a time. Give epoch seconds or ISO 8601, such as 2024-05-31T18:00:00Z.")


def _epoch_or_iso(value: str | float) -> float:
    if isinstance(value, str) and ("-" in value or "T" in value):
        moment = datetime.fromisoformat(value.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return float(value) / _ticks_per_second(float(value))


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_times(text: pl.Series, time_format: str | None = None, zone: str = "UTC") -> pl.Series:
    """A column of times, null where one cannot be read."""
    if time_format == _SPREADSHEET:
        seconds = ((parse_numbers(text) - _SPREADSHEET_1970) * DAY).round()
        return _in_seconds(_from_local((seconds * 1e6).cast(pl.Int64, strict=False), zone))
    if time_format is not None:
        return _parse_with_format(text, time_format, zone)
    # The usual spellings, read many times faster than the general way below would.
    for ending, zone_format in ((r"$", ""), (r"(Z|[+-]\d\d(:?\d\d)?)$", "%#z")):
        if all_match(text, _ISO + ending):
            return _parse_with_format(
                text.str.replace(" ", "T", literal=True), f"%Y-%m-%dT%H:%M:%S%.f{zone_format}", zone
            )
    if all_match(text, _COMPACT):
        text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.strip_suffix(" ::")
    numbers = parse_numbers(text)
    _refuse_spreadsheet_numbers(text, numbers)
    # The column has one unit, so that a stray value stands out instead of being reinterpreted.
    typical = numbers.to_frame("number").select(pl.col("number").median().fill_null(0)).item()
    seconds = pl.Series(numbers.to_numpy() / _ticks_per_second(typical), nan_to_null=True)
    written = text.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
    if written.is_empty():
        return seconds
    return seconds.fill_null(text.replace_strict(written, _parse_written(written, zone), default=None))


def _refuse_spreadsheet_numbers(text: pl.Series, numbers: pl.Series) -> None:
    """A spreadsheet leaves two kinds of number that would pass for epoch times."""
    if not (rounded := text.filter(text.str.contains(r"^\d[.,]\d{1,5}E\+\d+$"))).is_empty():
        raise UserError(
            f"In the column '{text.name}', a spreadsheet has rounded a time to '{rounded[0]}'. "
            "Export it again with all its digits."
        )
    if numbers.count() and numbers.is_between(*_SPREADSHEET_DAYS).all():
        raise UserError(
            f"In the column '{text.name}', '{text.drop_nulls()[0]}' may be a spreadsheet's count of days. "
            f'The format is "{_SPREADSHEET}" if so, and "%s" if these are seconds. {_WHERE_TO_SAY}'
        )


def _ticks_per_second(epoch: float) -> float:
    """10^11 is the year 5138 in seconds and 1973 in milliseconds, and so on down to nanoseconds."""
    return next((ticks for ticks in (1, 1e3, 1e6) if abs(epoch) < 1e11 * ticks), 1e9)


def _parse_with_format(text: pl.Series, time_format: str, zone: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(time_format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise UserError(f"events.time_format '{time_format}' cannot be used: {error}") from error
    is_local = moments.dtype == pl.Datetime("us", None) and "%s" not in time_format
    micros = moments.dt.epoch("us")
    return _in_seconds(_from_local(micros, zone) if is_local else micros)


def _from_local(micros: pl.Series, zone: str) -> pl.Series:
    """An hour that the clocks repeat is taken as the first. One that they skip is no time."""
    local = micros.cast(pl.Datetime("us"))
    return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("us")


def _in_seconds(micros: pl.Series) -> pl.Series:
    return pl.Series(micros.to_numpy() / 1e6, nan_to_null=True)


def _parse_written(text: pl.Series, zone: str) -> pl.Series:
    parts = text.str.extract_groups(_DATE_AND_CLOCK).struct.unnest()
    days = parts["date"].unique(maintain_order=True).alias(text.name)
    midnight = pl.col("date").replace_strict(days, _parse_dates(days)).dt.epoch("us")
    clock = pl.col("clock").fill_null("0:00").str.replace(" ", "").str.replace(",", ".")
    since_midnight = pl.coalesce(clock.str.to_time(form, strict=False) for form in _CLOCKS).cast(pl.Int64)
    hours, minutes = ((pl.col("sign") + pl.col(part)).cast(pl.Int64).fill_null(0) for part in ("hours", "minutes"))
    micros = parts.select(midnight + since_midnight // 1000 - (hours * 60 + minutes) * 60_000_000).to_series()
    is_local = parts["utc"].is_null() & parts["sign"].is_null()
    return _in_seconds(_from_local(micros, zone).zip_with(is_local, micros))


def _parse_dates(text: pl.Series) -> pl.Series:
    day_first, month_first = (_first_fit(text, _DATES + forms) for forms in (_DAY_FIRST, _MONTH_FIRST))
    doubtful = text.filter(day_first != month_first)
    if day_first.null_count() == month_first.null_count() and not doubtful.is_empty():
        raise UserError(
            f"In the column '{text.name}', '{doubtful[0]}' could have the day or the month first. "
            f'It needs a format, such as "%d/%m/%Y %H:%M:%S". {_WHERE_TO_SAY}'
        )
    return min(day_first, month_first, key=pl.Series.null_count)


def _first_fit(text: pl.Series, forms: list[str]) -> pl.Series:
    readings = (pl.col("text").str.to_date(form, strict=False) for form in forms)
    # %Y would take the 24 of 31/05/24 for the year 24.
    plausible = (pl.when(date.dt.year() >= 1000).then(date) for date in readings)
    return text.to_frame("text").select(pl.coalesce(plausible)).to_series()
