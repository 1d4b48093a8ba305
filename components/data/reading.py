"""Files of any supported format as tables of text."""

import csv
import difflib
import glob
import gzip
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl
from pydantic_core import from_json

from recfunnel.components import columns
from recfunnel.components.data.delimited import header_key, read_delimited
from recfunnel.components.data.values import as_text, flattened, parse_categories
from recfunnel.components.errors import UserError

FILE = "recfunnel.file"
ROW = "recfunnel.row"

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_IDS = (columns.USER, columns.ITEM, columns.REQUEST)


def read_table(path: Path, required: Sequence[str] = (), optional: Sequence[str] = ()) -> pl.DataFrame:
    """A batch command's input as text, spelled as training spells it.

    The id columns, and those named here, are found whatever their case and spacing in the header.
    """
    table = _read_file(path, {*_IDS, *required, *optional}).drop(ROW)
    for name in required:
        if name not in table.columns:
            raise UserError(f"{path} {describe_absence(name, table.columns)}.")
    text = map(flattened, table.iter_columns())
    return pl.DataFrame([cells if cells.name in _IDS else parse_categories(cells) for cells in text])


def read_files(root: Path, pattern: str, expected: Collection[str]) -> pl.DataFrame:
    """The rows of all matching files in order of name, each with the FILE and ROW it came from."""
    # glob.glob takes absolute patterns, which Path.glob refuses.
    matches = sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    names = [pattern] if (root / pattern).is_file() else matches
    if not names:
        raise UserError(f"No file matches {root / pattern}. Paths in the config are relative to its folder.")
    tables = [_read_file(root / name, expected).with_columns(pl.lit(name).alias(FILE)) for name in names]
    try:
        return pl.concat(tables, how="diagonal")
    except pl.exceptions.PolarsError as error:
        raise UserError(f"The files of {pattern} hold lists in one and text in another: {error}") from error


def describe_absence(name: str, present: Sequence[str]) -> str:
    nearest = difflib.get_close_matches(name, present, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return f"has no column '{name}'.{hint} Its columns are: {', '.join(present)[:500]}"


def _read_file(path: Path, expected: Collection[str]) -> pl.DataFrame:
    try:
        cells, rows_above = _read_cells(path, expected)
        table = pl.DataFrame([as_text(column) for column in cells.iter_columns()])
        table = table.rename(_match_header(table.columns, expected))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"Cannot read {path}: it is neither UTF-8 text nor Parquet. Save it as UTF-8.") from error
    except (ValueError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"Cannot read {path}: {reason}.") from error
    filled = pl.any_horizontal(pl.exclude(ROW).is_not_null())
    return table.with_row_index(ROW, offset=rows_above + 1).filter(filled)


def _read_cells(path: Path, expected: Collection[str]) -> tuple[pl.DataFrame, int]:
    """The cells, and the number of rows above the first."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return pl.read_parquet(path, glob=False), 0
    opener = gzip.open if magic.startswith(b"\x1f\x8b") else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        text = file.read()
    if text[:1000].lstrip().startswith("{") or (text and _JSON_SUFFIXES.intersection(path.suffixes)):
        return _read_json_lines(text), 0
    return read_delimited(text, expected)


def _read_json_lines(text: str) -> pl.DataFrame:
    try:
        return pl.read_ndjson(text.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        # Polars does not say which line it stopped at.
        for number, line in enumerate(text.split("\n"), start=1):
            try:
                from_json(line.strip() or "{}", allow_inf_nan=False)
            except ValueError:
                raise ValueError(f"line {number} is not one whole JSON object, with null for NaN") from error
        raise


def _match_header(header: Sequence[str], expected: Collection[str]) -> dict[str, str]:
    """New names for the columns that differ from an expected one only in case and spacing."""
    renames = {name: name.strip() for name in header if name.strip() not in header}
    for name in sorted(set(expected).difference(header)):
        alike = [given for given in header if header_key(given) == header_key(name) and given not in expected]
        if len(alike) > 1:
            raise ValueError(f"both '{alike[0]}' and '{alike[1]}' could be the column '{name}'")
        renames.update(dict.fromkeys(alike, name))
    return renames
