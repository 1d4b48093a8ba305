"""Cells as text, and text as numbers, labels and lists. What cannot be read becomes null."""

import re

import polars as pl
from polars.datatypes import DataTypeClass

_LABELS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y"], True),
    **dict.fromkeys(["0", "false", "f", "no", "n"], False),
}
_NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
_WHOLE_NUMBER = r"^(-?[0-9]+)\.0+$"
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}


def as_text(cells: pl.Series) -> pl.Series:
    """Typed cells as a text file would hold them. Lists stay lists, of text. Empty text is null."""
    match cells.dtype:
        case pl.List(inner=inner) | pl.Array(inner=inner) if not inner.is_nested():
            return cells.cast(pl.List(inner)).list.eval(_spelled(pl.element(), inner).drop_nulls())
        case dtype if dtype.is_nested():
            wrapped = cells.to_frame("cell").to_struct(cells.name).struct.json_encode()
            return wrapped.str.strip_prefix('{"cell":').str.strip_suffix("}").replace("null", None)
        case dtype:
            return cells.to_frame("cell").select(_spelled(pl.col("cell"), dtype)).to_series().alias(cells.name)


def _spelled(cell: pl.Expr, dtype: pl.DataType | DataTypeClass) -> pl.Expr:
    if dtype.is_float():
        # One missing value turns a column of integer ids into floats in most tools.
        whole = pl.when(cell == cell.round()).then(cell.cast(pl.Int64, strict=False))
        return pl.coalesce(whole.cast(pl.String), cell.fill_nan(None).cast(pl.String))
    if dtype == pl.Duration:
        return cell.dt.total_milliseconds().cast(pl.String)
    if dtype == pl.Binary:
        return cell.bin.encode("hex")
    return cell.cast(pl.String).replace("", None)


def parse_categories(text: pl.Series) -> pl.Series:
    """One spelling for what tools write in several: `1.0` is `1`, and `TRUE` is `true`."""
    return text.str.strip_chars().str.replace(_WHOLE_NUMBER, "$1").replace(_BOOLEANS)


def spell_category(value: str | float | bool) -> str:
    """`parse_categories` for one value of a request."""
    text = re.sub(_WHOLE_NUMBER, r"\1", str(value).strip())
    return _BOOLEANS.get(text, text)


def parse_labels(text: pl.Series) -> pl.Series:
    words = parse_categories(text.str.replace(",", ".", literal=True)).str.to_lowercase()
    return words.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean)


def without_placeholders(text: pl.Series) -> pl.Series:
    """Null for `NA` and its kin. Only for columns of numbers: elsewhere they are values."""
    return text.set(text.str.to_lowercase().is_in(_NO_NUMBER).fill_null(False), None)


def parse_numbers(text: pl.Series) -> pl.Series:
    """Finite numbers. A comma is a decimal mark only where the column rules out thousands."""
    if text.str.contains(r"^-?(\d+,(\d{1,2}|\d{4,})|0,\d+)$").any() and not text.str.contains(r"\.").any():
        text = text.str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def parse_lists(cells: pl.Series, separator: str) -> pl.Series:
    """Native lists, or text cut at the separator. An empty list is null, like an empty cell."""
    lists = cells.str.split(separator) if cells.dtype == pl.String else cells
    entry = pl.element().str.strip_chars()
    tidy = pl.col("list").list.eval(entry.filter(entry != ""))
    return lists.to_frame("list").select(pl.when(tidy.list.len() > 0).then(tidy)).to_series()


def flattened(cells: pl.Series) -> pl.Series:
    """Text in which a native list reads `a|b|c`."""
    return cells if cells.dtype == pl.String else as_text(cells.list.join("|"))
