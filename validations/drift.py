"""Whether an export looks like the last good one. One that grows or rolls forward does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import sqrt

import numpy as np
import polars as pl

from recfunnel.components.columns import TIME
from recfunnel.components.config import Config
from recfunnel.components.config.gates import DriftSettings
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.durations import DAY
from recfunnel.validations.profile import Profile, Shape, daily_counts, features, null_share, row_counts

Counts = Sequence[tuple[int, int]]
"""The events and clicks of some days."""

_USUAL_DAYS = 28
_MIN_ROWS = 30
_MIN_SIZE = 0.5
_REWRITE_FACTOR = 1.5
_SIGMAS = 4


def faults(export: Dataset, baseline: Profile, config: Config) -> list[str]:
    """Events up to the baseline's end should be as they were, and newer ones much like those before."""
    settings, times = config.drift, export.events[TIME]
    start, end = times.search_sorted(min(baseline.days) * DAY), times.search_sorted(baseline.end, "right")
    known, newer = export.events[start:end], export.events[end:]
    found = [*_sizes(row_counts(export), baseline.rows), *_days(export.events, known, newer, baseline, settings)]
    if (lost := (baseline.end - export.events[TIME][-1]) / DAY) > 1:
        found.append(f"The events end {lost:,.0f} days earlier than they did.")

    tables = [(name, name, table) for name, table in features(export, config).items() if name != "events"]
    for label, events in (("the earlier events", known), ("the newer events", newer)):
        tables.append(("events", label, features(replace(export, events=events), config)["events"]))
    for name, label, table in tables:
        shapes = baseline.shapes.get(name, {})
        for column in table:
            if column.name in shapes and column.name not in settings.ignore:
                found += _column(f"'{column.name}' in {label}", column, shapes[column.name], settings)
    return found


def _sizes(rows: dict[str, int], before: dict[str, int]) -> Iterator[str]:
    for name, count in rows.items():
        if count < _MIN_SIZE * before.get(name, 0):
            yield f"The {name} have {count:,} rows, down from {before[name]:,}."


def _days(
    events: pl.DataFrame, known: pl.DataFrame, newer: pl.DataFrame, baseline: Profile, settings: DriftSettings
) -> Iterator[str]:
    counts, again, grown = daily_counts(events), daily_counts(known), daily_counts(newer)
    # A window that rolls forward cuts into its first day.
    now, before = (sum(n for number, (n, _) in days.items() if number > min(counts)) for days in (again, baseline.days))
    if _differs(now, before, before, _REWRITE_FACTOR):
        yield f"The days that both exports cover have {now:,} events, and had {before:,}."
    are, were = list(again.values()), [was for number, was in baseline.days.items() if number in again]
    if _rate_differs(are, [_total(were)], settings.click_rate_factor):
        yield f"On the days that both exports cover, the click rate is {_rate(are):.1%}, and was {_rate(were):.1%}."

    # The first and last days of an export are partial.
    usual = list(baseline.days.values())[1:-1][-_USUAL_DAYS:]
    if usual and grown:
        volumes, (last, _) = [count for count, _ in usual], counts[max(counts)]
        low, high = np.quantile(volumes, [0.1, 0.9])
        # With the baseline's last day, which could not be judged then.
        whole = [count for number, (count, _) in list(counts.items())[1:-1] if number >= max(baseline.days)]
        if whole and _differs(volume := float(np.median(whole)), low, high, settings.volume_factor):
            yield f"The newer days have {volume:,.0f} events each, where {np.median(volumes):,.0f} is usual."
        elif len(whole) < 2 and _differs(last, 0, high, settings.volume_factor):
            yield f"The newest day has {last:,} events, where {np.median(volumes):,.0f} is usual."
    recent = list(baseline.days.values())[-_USUAL_DAYS:]
    if _rate_differs(new := list(grown.values()), recent, settings.click_rate_factor):
        yield f"The newer events have a click rate of {_rate(new):.1%}, where {_rate(recent):.1%} is usual."


def _differs(count: float, low: float, high: float, factor: float) -> bool:
    """Whether a count is beyond `factor` from the expected range, and too far for chance."""
    return bool(
        count < min(low / factor, low - _SIGMAS * sqrt(low))
        or count > max(high * factor, high + _SIGMAS * sqrt(high + 4))
    )


def _rate_differs(days: Counts, usual: Counts, factor: float) -> bool:
    """By its clicks or by its skips, so that a log that has lost its skips differs too."""
    (events, clicks), rate = _total(days), _rate(usual)
    rates = [rate, *(each_clicks / each for each, each_clicks in usual if each >= 10 * _MIN_ROWS)]
    low, high = np.quantile(rates, [0.1, 0.9]) * events
    return _differs(clicks, low, high, factor) or _differs(events - clicks, events - high, events - low, factor)


def _total(days: Counts) -> tuple[int, int]:
    return sum(events for events, _ in days), sum(clicks for _, clicks in days)


def _rate(days: Counts) -> float:
    events, clicks = _total(days)
    return clicks / max(events, 1)


def _column(label: str, cells: pl.Series, shape: Shape, settings: DriftSettings) -> Iterator[str]:
    if len(cells) < _MIN_ROWS:
        return
    nulls = null_share(cells)
    emptied = nulls == 1 and (1 - shape.nulls) * len(cells) >= _MIN_ROWS
    if emptied or nulls > shape.nulls + settings.max_null_rise:
        yield f"{label} is empty in {nulls:.0%} of rows, and was in {shape.nulls:.0%}."
    elif (shift := shape.shift(cells)) > shape.usual_shift + settings.max_shift:
        yield f"{label} has changed: {shift:.0%} of its values have moved to other ranges or categories."
