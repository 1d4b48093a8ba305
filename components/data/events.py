"""From the text of the log's files to one typed row for each event."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from recfunnel.components.columns import TIME
from recfunnel.components.config import Config
from recfunnel.components.config.sources import EventsSource
from recfunnel.components.data import metarank
from recfunnel.components.data.clicks import merge_clicks, unfold_slates
from recfunnel.components.data.conditions import evaluate, is_condition, keep_rows, names_event_types
from recfunnel.components.data.delimited import header_key
from recfunnel.components.data.limits import check_rows
from recfunnel.components.data.reading import describe_absence, read_files, stacked
from recfunnel.components.data.schema import FILE_ORDER, event_columns, given_names
from recfunnel.components.data.source import Source
from recfunnel.components.errors import UserError

IN_THE_FUTURE = "dated in the future"

_CLOCK_SKEW_SECONDS = 300
_PERSONALIZE_SHOWN = "IMPRESSION"


def read_events(config: Config, events: Source, click_files: list[pl.DataFrame]) -> Source:
    settings = _with_implied_roles(config.events, events.text)
    if events.text.schema.get(settings.item) == pl.List:
        check_rows("events", int(events.text[settings.item].list.len().sum()), f"the lists of {settings.path}")
        events = replace(events, text=events.text.explode(settings.item, empty_as_null=True))
    events = _sifted(events, settings.where, settings)
    clicks_are_rows = settings.clicks is not None
    for condition in filter(None, (settings.label, settings.disliked)):
        if condition not in events.header and is_condition(condition):
            met = evaluate(condition, events, settings.time_format, settings.timezone)
            events = replace(events, text=events.text.with_columns(met.cast(pl.String).alias(condition)))
            clicks_are_rows |= condition == settings.label and names_event_types(condition)
    if settings.clicks:
        clicks = Source("clicks", settings.clicks.path, stacked(click_files))
        events = _with_clicks(events, _sifted(clicks, settings.clicks.where, settings), settings)
        settings = settings.model_copy(update={"label": clicks.pattern})
    if not settings.time:
        events = replace(events, text=events.text.with_columns(pl.lit("").alias(FILE_ORDER)))
        events = events.noting("there is no time column, so the rows are taken to be in time order.")
    if clicks_are_rows:
        events = _completed_from_requests(events, settings)

    events = events.typed_as(event_columns(settings))
    if not events.has_all_columns:
        return events
    window = 60 * config.log.attribution_minutes if settings.time else float("inf")
    if settings.shown:
        events = unfold_slates(events, window)
    if config.checks.skip_incomplete_events:
        for column in events.columns:
            if column.required:
                events = events.leave_out(events.text[column.given].is_null(), f"with no '{column.given}'")
    future = events.typed[TIME] > time.time() + _CLOCK_SKEW_SECONDS
    events = events.leave_out(future, IN_THE_FUTURE, events.column(TIME))
    return merge_clicks(events, window) if clicks_are_rows or settings.shown else events


def _with_implied_roles(settings: EventsSource, text: pl.DataFrame) -> EventsSource:
    """Two formats say by themselves what was shown and what was clicked."""
    implied: dict[str, str] = {}
    has_lists = text.schema.get(_PERSONALIZE_SHOWN) == pl.String and text[_PERSONALIZE_SHOWN].str.contains(r"\|").any()
    if metarank.KIND in text.columns:
        implied = metarank.ROLES
    elif has_lists and not (settings.label or settings.clicks):
        implied = {"shown": _PERSONALIZE_SHOWN}
    return settings.model_copy(update={key: name for key, name in implied.items() if getattr(settings, key) is None})


def read_log_files(root: Path, settings: EventsSource, every_column: bool) -> list[pl.DataFrame]:
    expected = given_names(event_columns(settings))
    return read_files(root, settings, "events", expected, None if every_column else _is_used(settings))


def _is_used(settings: EventsSource) -> Callable[[str], bool]:
    """True of each column that has a role, could be given one by a format, or occurs in a condition."""
    conditions = [settings.where, settings.clicks.where if settings.clicks else None]
    named = [*conditions, *given_names(event_columns(settings)), *metarank.ROLES.values(), _PERSONALIZE_SHOWN]
    mentions = header_key(" ".join(filter(None, named)))
    return lambda name: header_key(name) in mentions


def read_clicks(root: Path, settings: EventsSource, every_column: bool) -> list[pl.DataFrame]:
    """The files of the clicks, if there are any, with their columns named as in the events."""
    if not (clicks := settings.clicks):
        return []
    shared = {role: getattr(settings, role) for role in ("user", "item", "time", "request", "event_id", "dwell")}
    names = {getattr(clicks, role, None) or name: name for role, name in shared.items() if name}
    displaced = set(names.values()) - set(names)
    files = read_files(root, clicks, "events", names, None if every_column else _is_used(settings))
    return [file.drop(displaced, strict=False).rename(names, strict=False) for file in files]


def _sifted(rows: Source, where: str | None, settings: EventsSource) -> Source:
    rows = keep_rows(rows, where, settings.time_format, settings.timezone)
    # With no time, the same row again is another event.
    return rows.without_repeats() if settings.time else rows


def _with_clicks(events: Source, clicks: Source, settings: EventsSource) -> Source:
    needed = [settings.item] if settings.request in clicks.header else [settings.item, settings.user, settings.time]
    for name in needed:
        if name and name not in clicks.header:
            raise UserError(f"{clicks.pattern} {describe_absence(name, clicks.header)}. Name it under [events.clicks].")
    shared = [name for name in clicks.text.columns if name in (*events.text.columns, settings.dwell, settings.event_id)]
    parts = [(events.text, "false"), (clicks.text.select(shared), "true")]
    text = stacked([rows.with_columns(pl.lit(label).alias(clicks.pattern)) for rows, label in parts])
    return replace(events, text=text, left_out=events.left_out + clicks.left_out)


def _completed_from_requests(events: Source, settings: EventsSource) -> Source:
    """A click that names its request need not repeat the user or the time."""
    text, request = events.text, settings.request
    if request is None or request not in text.columns:
        return events
    gappy = [
        name for name in (settings.user, settings.time) if name and name in text.columns and text[name].has_nulls()
    ]
    known = {name: pl.when(pl.col(request).is_not_null()).then(pl.col(name).max().over(request)) for name in gappy}
    return replace(events, text=text.with_columns(pl.coalesce(name, value) for name, value in known.items()))
