"""Columns that arrive as JSON, typed as those of the user's files are."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress

from recfunnel.components.config.sources import TableSource
from recfunnel.components.data.values import spell_category
from recfunnel.components.errors import UserError
from recfunnel.components.log.records import Cell, Row
from recfunnel.components.request import Scalar

Given = Scalar | Sequence[Scalar] | None

LIST_SEPARATOR = "|"
"""Of a list in a column that is not declared to hold lists."""


def typed_row(given: Mapping[str, Given], source: TableSource | None) -> Row:
    return {name: _typed(name, value, source) for name, value in given.items()}


def retyped_row(stored: Row, source: TableSource | None) -> Row:
    """For cells that another version's config typed. One that this config cannot read is missing."""
    row: dict[str, Cell] = dict.fromkeys(stored)
    for name, value in stored.items():
        with suppress(UserError):
            row[name] = _typed(name, value, source)
    return row


def _typed(name: str, value: Given, source: TableSource | None) -> Cell:
    if value is None or value == "":
        return None
    if source and name in source.lists:
        entries = value.split(source.list_separator) if isinstance(value, str) else _as_list(value)
        return [text for entry in entries if (text := unicodedata.normalize("NFC", _text(entry).strip()))] or None
    if source and name in source.numeric:
        return as_number(name, value)
    if source and name in source.categorical:
        if not isinstance(value, Scalar | int):
            raise UserError(f"'{name}' is categorical, so it takes one value and not a list.")
        return spell_category(value)
    return LIST_SEPARATOR.join(map(_text, _as_list(value))) or None


def as_number(name: str, value: object) -> float:
    try:
        number = float(value)  # type: ignore[arg-type]  # A list raises the TypeError.
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"'{name}' takes a number, not {str(value)[:60]!r}.")
    return number


def _as_list(value: Scalar | Sequence[Scalar]) -> Sequence[Scalar]:
    return [value] if isinstance(value, Scalar | int) else value


def _text(value: Scalar) -> str:
    return value if isinstance(value, str) else spell_category(value)
