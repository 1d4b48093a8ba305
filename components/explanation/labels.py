"""Items and features in the user's own words."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from recfunnel.components.arrays import Ints
from recfunnel.components.config import Config
from recfunnel.components.durations import DAY, HOUR, MINUTE
from recfunnel.components.features.fields import MISSING, Buckets, Category, Field, Layout, Tags
from recfunnel.components.features.schema import ACTIVITY, GAP
from recfunnel.components.features.snapshot import Query

_TITLE_WORDS = ("title", "name", "headline", "description")
_UNITS = {"days": DAY, "h": HOUR, "min": MINUTE, "s": 1}
_LONGEST_TITLE = 200


def item_features(config: Config) -> tuple[str, ...]:
    return config.items.features if config.items else ()


def title_column(columns: Sequence[str], config: Config) -> str | None:
    """Of the items' columns, which the id leads: `title`, say, or else `product_name` unless it is a feature."""
    features = item_features(config)
    named = (name for word in _TITLE_WORDS for name in columns[1:] if word == name.lower())
    alike = (name for word in _TITLE_WORDS for name in columns[1:] if word in name.lower() and name not in features)
    return next(chain(named, alike), None)


def titles(rows: pl.DataFrame, config: Config) -> list[str | None]:
    column = title_column(rows.columns, config)
    cells = rows[column].to_list() if column else [None] * len(rows)
    return [None if cell is None else str(cell)[:_LONGEST_TITLE] for cell in cells]


def is_new_user(query: Query) -> bool:
    """Of a query of one request: training never met the id, and there is no history."""
    return not query.fields.numbers[0, 0] and bool(query.history.starts[0] == query.history.ends[0])


def request_features(query: Query) -> dict[str, str | None]:
    """Of a query of one request."""
    features = decoded(query.snapshot.schema.requests, query.fields.numbers[0])
    recent = query.history.recent_clicks
    gap = float(query.now[0] - recent.times[0, -1])
    return features | {ACTIVITY: str(recent.counts[0]), GAP: None if np.isnan(gap) else _duration(gap)}


def decoded(layout: Layout, numbers: Ints) -> dict[str, str | None]:
    """What one bag holds in each field but the id. None is no value, or one too rare to learn from."""
    names, values = list(layout.fields), dict[str, list[str]]()
    for place, number in zip(layout.slot_fields.tolist(), numbers.tolist(), strict=True):
        if place and (code := number - layout.starts[name := names[place - 1]]) > MISSING:
            values.setdefault(name, []).append(_value(layout.fields[name], code))
    return {name: ", ".join(values[name]) if name in values else None for name in names}


def _value(field: Field, code: int) -> str:
    match field:
        case Category():
            return field.names[code - 1]
        case Tags():
            return field.tags.names[code - 1]
        case Buckets(edges=()):
            return "any number"
        case Buckets(edges=edges):
            if code > len(edges):
                return f"over {edges[-1]:g}"
            return f"{edges[code - 2]:g} to {edges[code - 1]:g}" if code > 1 else f"up to {edges[0]:g}"


def _duration(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "s")
    return f"{max(seconds, 0) / _UNITS[unit]:,.0f} {unit}"
