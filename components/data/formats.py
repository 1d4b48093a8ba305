"""Tells a file's format from its content, and hands it to the reader for that format."""

import gzip
import io
import json
import re
from collections.abc import Collection
from pathlib import Path

import fastexcel
import polars as pl
from pydantic_core import from_json

from recfunnel.components.columns import ITEM, TIME, USER
from recfunnel.components.config.sources import FileSource
from recfunnel.components.data import metarank
from recfunnel.components.data.delimited import UNQUOTED, read_delimited

ROW = "recfunnel.row"

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_DOUBLE_COLONS = re.compile(r"\s*\w+::")
# Files with `::` between fields have no header: the format fixes their columns.
_DOUBLE_COLON_COLUMNS = {
    "events": (USER, ITEM, "rating", TIME),
    "users": (USER, "gender", "age", "occupation", "zip_code"),
    "items": (ITEM, "title", "genres"),
}


def read_cells(path: Path, source: FileSource, table: str, expected: Collection[str]) -> pl.DataFrame:
    """The cells, with the ROW of the file that each is in. A fault is a ValueError."""
    content = path.read_bytes()
    if content.startswith(_PARQUET):
        return _numbered(_unnested(pl.read_parquet(content)))
    if content.startswith(_WORKBOOKS):
        return _numbered(*read_delimited(_sheet_as_csv(content, source.sheet), expected, source.columns))
    text = _decoded(gzip.decompress(content) if content.startswith(_GZIP) else content, source.encoding)
    del content
    if re.match(r"\s*(\[\s*)?\{", text) or (text and _JSON_SUFFIXES.intersection(path.suffixes)):
        return _read_json(text, table)
    names = source.columns
    if _DOUBLE_COLONS.match(text):
        text = text.replace("::", UNQUOTED)
        if text.lstrip()[0].isdigit():
            names = names or _DOUBLE_COLON_COLUMNS.get(table, ())
    return _numbered(*read_delimited(text, expected, names))


def _numbered(cells: pl.DataFrame, rows_above: int = 0) -> pl.DataFrame:
    return cells.with_row_index(ROW, offset=rows_above + 1)


def _decoded(content: bytes, encoding: str | None) -> str:
    try:
        # Despite its home, this only looks at the byte-order mark and at zero bytes.
        return io.TextIOWrapper(io.BytesIO(content), encoding or json.detect_encoding(content)).read().lstrip("\ufeff")
    except UnicodeDecodeError:
        if encoding or not re.match(rb"\d+::", content):
            raise
        return _decoded(content, "latin-1")  # The older `::` files are in Latin-1, and the newer in UTF-8.


def _sheet_as_csv(content: bytes, sheet: str | None) -> str:
    try:
        workbook = fastexcel.read_excel(content)
        if sheet is not None and sheet not in workbook.sheet_names:
            raise ValueError(f"it has no sheet '{sheet}'. Its sheets are: {', '.join(workbook.sheet_names)}")
        names = [sheet] if sheet else workbook.sheet_names
        sheets = [workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
        # A cover or an empty sheet may come first.
        cells = max(sheets, key=lambda found: min(found.height, found.width) > 1).to_polars()
    except fastexcel.FastExcelError as error:
        raise ValueError("it is not a workbook that can be opened. If it is a zip archive, unpack it") from error
    return cells.write_csv(include_header=False)


def _read_json(text: str, table: str) -> pl.DataFrame:
    if re.match(r"\s*\[", text):
        text = "\n".join(json.dumps(record) for record in json.loads(text))
    try:
        if metarank.recognises(text):
            return metarank.read(text, table, ROW)
        return _numbered(_unnested(pl.read_ndjson(text.encode(), infer_schema_length=None)))
    except pl.exceptions.PolarsError as error:
        # Polars does not say which line it stopped at.
        for number, line in enumerate(text.split("\n"), start=1):
            try:
                from_json(line.strip() or "{}", allow_inf_nan=False)
            except ValueError:
                raise ValueError(f"line {number} is not one whole JSON object, with null for NaN") from error
        raise


def _unnested(cells: pl.DataFrame) -> pl.DataFrame:
    """An object's members become columns such as `product.id`."""
    while objects := [name for name, dtype in cells.schema.items() if dtype == pl.Struct]:
        cells = cells.unnest(objects, separator=".")
    return cells
