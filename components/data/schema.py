"""Which of the user's columns becomes which of ours, and how it is read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import polars as pl

from recfunnel.components import columns
from recfunnel.components.config.sources import EventsSource, TableSource
from recfunnel.components.data.times import parse_times
from recfunnel.components.data.values import (
    flattened,
    parse_categories,
    parse_labels,
    parse_lists,
    parse_numbers,
    without_placeholders,
)
from recfunnel.components.durations import DAY
from recfunnel.components.errors import UserError

FILE_ORDER = "file order"  # Stands in for the time column of a log that has none.
SHOWN = "shown"


Step = Callable[[pl.Series], pl.Series]


def _unchanged(cells: pl.Series) -> pl.Series:
    return cells


@dataclass(frozen=True)
class Kind:
    """How cells are read. `tidy` settles which are empty, and `parse` gives null for a bad one."""

    parse: Step
    tidy: Step = flattened
    accepts: str | None = None  # None where any text will do


@dataclass(frozen=True)
class Column:
    given: str
    name: str
    kind: Kind
    required: bool = False
    is_feature: bool = False


_ID = Kind(_unchanged)
_CATEGORY = Kind(parse_categories)
_LABEL = Kind(parse_labels, accepts="a label (1 or 0, true or false, yes or no)")
_NUMBER = Kind(
    parse_numbers,
    tidy=lambda cells: without_placeholders(flattened(cells)),
    accepts="a number (with no unit, and no comma that could mark either decimals or thousands)",
)
# Spread over one day, since so short a log is held out by each user's last request and not by date.
_ORDER = Kind(lambda rows: pl.int_range(len(rows), eager=True) * (DAY / max(len(rows), 1)))


def _lists(separator: str) -> Kind:
    return Kind(_unchanged, tidy=partial(parse_lists, separator=separator))


def event_columns(source: EventsSource) -> list[Column]:
    time = Kind(
        partial(parse_times, time_format=source.time_format, zone=source.timezone),
        accepts=f"a time ({source.time_format or 'an epoch number, ISO 8601, or as time_format says'})",
    )
    roles = [
        (source.user, columns.USER, _ID, True),
        (source.item, columns.ITEM, _ID, True),
        (source.time, columns.TIME, time, True) if source.time else (FILE_ORDER, columns.TIME, _ORDER, True),
        (source.label, columns.CLICKED, _LABEL, True),
        (source.request, columns.REQUEST, _ID, False),
        (source.event_id, columns.EVENT_ID, _ID, False),
        (source.position, columns.POSITION, _NUMBER, False),
        (source.dwell, columns.DWELL, _NUMBER, False),
        (source.score, columns.SCORE, _NUMBER, False),
        (source.disliked, columns.DISLIKED, _LABEL, False),
        (source.shown, SHOWN, _lists(source.list_separator), False),
    ]
    context = [Column(name, columns.context(name), _CATEGORY, is_feature=True) for name in source.context]
    return [Column(given, name, kind, required) for given, name, kind, required in roles if given] + context


def table_columns(source: TableSource, key_in_events: str, key_name: str) -> list[Column]:
    key = source.key or key_in_events
    kinds = {
        **dict.fromkeys(source.categorical, _CATEGORY),
        **dict.fromkeys(source.numeric, _NUMBER),
        **dict.fromkeys(source.lists, _lists(source.list_separator)),
    }
    if clashes := {key, key_name}.intersection(kinds):
        raise UserError(f"'{clashes.pop()}' names the id of {source.path}, so it cannot also be a feature.")
    features = [Column(name, name, kind, is_feature=True) for name, kind in kinds.items()]
    return [Column(key, key_name, _ID, required=True), *features]


def given_names(columns: Iterable[Column]) -> set[str]:
    return {column.given for column in columns}


def added_column(name: str, given: str) -> Column:
    """A column of ours that was worked out from the user's column `given`."""
    return Column(given, name, _ID)
