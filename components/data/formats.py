"""Tells a file's format from its content, and hands it to the reader for that format."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import fastexcel
import polars as pl
import polars.selectors as cs
from pydantic_core import from_json

from recfunnel.components.columns import ITEM, TIME, USER
from recfunnel.components.config.sources import FileSource
from recfunnel.components.data import metarank
from recfunnel.components.data.content import Text, line_counts, whole
from recfunnel.components.data.delimited import read_delimited
from recfunnel.components.data.limits import check_columns
from recfunnel.components.data.values import as_text

ROW = "recfunnel.row"

_PARQUET_ROWS = 1_000_000
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
# Files with `::` between fields have no header: the format fixes their columns.
_DOUBLE_COLON_COLUMNS = {
    "events": (USER, ITEM, "rating", TIME),
    "users": (USER, "gender", "age", "occupation", "zip_code"),
    "items": (ITEM, "title", "genres"),
}


def read_cells(path: Path, source: FileSource, table: str, expected: Collection[str]) -> Iterator[pl.DataFrame]:
    """The cells in one block or more, with the ROW of the file that each is in. A fault is a ValueError."""
    if _starts_with(path, _PARQUET):
        return _numbered(_read_parquet(path))
    if _starts_with(path, *_WORKBOOKS):
        return _numbered(*read_delimited([_sheet_as_csv(path.read_bytes(), source.sheet)], expected, source.columns))
    text = Text.of(path, source.encoding)
    top = text.top()
    if re.match(r"\s*(\[\s*)?\{", top) or (top.strip() and _JSON_SUFFIXES.intersection(path.suffixes)):
        return iter([_read_json(text, table)])
    fixed = _DOUBLE_COLON_COLUMNS.get(table, ()) if re.match(r"\s*\d\w*::", top) else ()
    return _numbered(*read_delimited(text, expected, source.columns or fixed))


def row_counts(path: Path) -> Iterable[int]:
    """About how many rows each part of the file has, at a fraction of the cost of reading them."""
    if _starts_with(path, _PARQUET):
        return [pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()]
    return line_counts(path)


def _starts_with(path: Path, *marks: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith(marks)


def _numbered(blocks: Iterable[pl.DataFrame], rows_above: int = 0) -> Iterator[pl.DataFrame]:
    for cells in blocks:
        check_columns(cells.width)
        yield cells.with_row_index(ROW, offset=rows_above + 1)
        rows_above += cells.height


def _read_parquet(path: Path) -> Iterator[pl.DataFrame]:
    rows = pl.scan_parquet(path, glob=False)
    for start in range(0, max(sum(row_counts(path)), 1), _PARQUET_ROWS):
        yield _unnested(rows.slice(start, _PARQUET_ROWS).collect())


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


def _read_json(text: Text, table: str) -> pl.DataFrame:
    """In one block, as a column's type is known only at the end."""
    blocks: Iterable[str] = text
    if re.match(r"\s*\[", text.top()):
        blocks = ["\n".join(json.dumps(record) for record in json.loads(whole(text)))]
    try:
        if metarank.recognises(next(iter(blocks))):
            return metarank.read(whole(blocks), table, ROW)
        parts = (_read_json_lines(block) for block in blocks if block.strip())
        return next(_numbered([pl.concat(parts, how="diagonal_relaxed")]))
    except pl.exceptions.PolarsError as error:
        # Polars does not say which line it stopped at.
        lines = (line for block in blocks for line in block.removesuffix("\n").split("\n"))
        for number, line in enumerate(lines, start=1):
            try:
                from_json(line.strip() or "{}", allow_inf_nan=False)
            except ValueError:
                raise ValueError(f"line {number} is not one whole JSON object, with null for NaN") from error
        raise


def _read_json_lines(block: str) -> pl.DataFrame:
    """Numbers are spelled at once: 9 is a float beside 9.5, and text in another block would make it `9.0`."""
    cells = _unnested(pl.read_ndjson(block.encode(), infer_schema_length=None))
    return cells.with_columns(as_text(column) for column in cells.select(cs.float() | cs.list(cs.float())))


def _unnested(cells: pl.DataFrame) -> pl.DataFrame:
    """An object's members become columns such as `product.id`."""
    while objects := [name for name, dtype in cells.schema.items() if dtype == pl.Struct]:
        cells = cells.unnest(objects, separator=".")
    return cells
