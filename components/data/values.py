"""Cells as text, and text as numbers, labels and lists. What cannot be read becomes null."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl
from polars.datatypes import DataTypeClass

_LABELS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y"], True),
    **dict.fromkeys(["0", "false", "f", "no", "n"], False),
}
_LONG_COLUMN = 1000
_NO_NUMBER = r"(?i)^(na|#?n/a|nan|null|none|\\n)$"
_WHOLE_NUMBER = r"^(-?[0-9]+)(?:\.0+|,00?)$"
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_ONLY_A_DECIMAL_COMMA = r"^-?(\d+,(\d{1,2}|\d{4,})|0,\d+|\d{1,3}([.\s]\d{3})+,\d+)$"
_ONLY_A_DECIMAL_POINT = r"^-?([\d,]*\.(\d{1,2}|\d{4,})|0\.\d+|\d+(,\d{3})+\.\d+|\d+(,\d{3}){2,})$"
_ENTRY = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,\[\]{}:][^,\[\]{}:]*)"""
_BRACKETED = rf"^[\[{{]\s*({_ENTRY}\s*,?\s*)*[\]}}]$"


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
    """One spelling for what tools write in several: `1.0` is `1`, `TRUE` is `true`, and accents are composed."""
    return _by_value(
        text, lambda cells: cells.str.strip_chars().str.normalize().str.replace(_WHOLE_NUMBER, "$1").replace(_BOOLEANS)
    )


def spell_category(value: str | float | bool) -> str:
    """`parse_categories` for one value of a request."""
    text = re.sub(_WHOLE_NUMBER, r"\1", unicodedata.normalize("NFC", str(value).strip()))
    return _BOOLEANS.get(text, text)


def parse_labels(text: pl.Series) -> pl.Series:
    def parse(cells: pl.Series) -> pl.Series:
        words = parse_categories(cells).str.to_lowercase()
        return words.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean)

    return _by_value(text, parse)


def _by_value(text: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """A long column has few values, so each is parsed once."""
    if len(text) < _LONG_COLUMN:
        return parse(text)
    values = text.unique()
    return text.replace_strict(values, parse(values))


def without_placeholders(text: pl.Series) -> pl.Series:
    """Null for `NA` and its kin. Only for columns of numbers: elsewhere they are values."""
    return text.set(text.str.contains(_NO_NUMBER).fill_null(False), None)


def parse_numbers(text: pl.Series) -> pl.Series:
    """Finite numbers. A comma is read only where the column shows whether it marks decimals or thousands."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = _plain_digits(text).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _plain_digits(text: pl.Series) -> pl.Series:
    comma, point = (text.str.contains(mark).any() for mark in (_ONLY_A_DECIMAL_COMMA, _ONLY_A_DECIMAL_POINT))
    if comma == point:
        return text
    thousands = r"[.\s]" if comma else ","
    is_grouped = text.str.contains(rf"^-?\d{{1,3}}({thousands}\d{{3}})+(\D\d+)?$").fill_null(False)
    plain = text.str.replace_all(thousands, "").zip_with(is_grouped, text)
    return plain.str.replace(",", ".", literal=True) if comma else plain


def parse_lists(cells: pl.Series, separator: str) -> pl.Series:
    """Native lists, or text cut at the separator. An empty list is null, like an empty cell."""
    lists = cells
    if cells.dtype == pl.String:
        lists = cells.str.split(separator)
        if (bracketed := are_bracketed(cells)).any():
            lists = _unbracketed(cells).zip_with(bracketed, lists)
    entry = pl.element().str.strip_chars().str.normalize()
    tidy = pl.col("list").list.eval(entry.filter(entry != ""))
    return lists.to_frame("list").select(pl.when(tidy.list.len() > 0).then(tidy)).to_series()


def are_bracketed(text: pl.Series) -> pl.Series:
    """Whether each is a list as JSON, Python or PostgreSQL prints one: `["a", "b"]`, `['a', 'b']` or `{a,b}`."""
    return text.str.contains(_BRACKETED).fill_null(False)


def _unbracketed(text: pl.Series) -> pl.Series:
    entry = pl.element()
    from_json = pl.when(entry.str.starts_with('"')).then(entry.str.json_path_match("$"))
    return text.str.extract_all(_ENTRY).list.eval(pl.coalesce(from_json, entry.str.replace("^'(.*)'$", "$1")))


def all_match(text: pl.Series, pattern: str) -> bool:
    """False for a column with no value. A look at the top settles most long columns."""
    return text.count() > 0 and all(cells.str.contains(pattern).all() for cells in (text.head(100), text))


def flattened(cells: pl.Series) -> pl.Series:
    """Text in which a native list reads `a|b|c`."""
    return cells if cells.dtype == pl.String else as_text(cells.list.join("|"))
