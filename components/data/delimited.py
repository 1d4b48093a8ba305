"""CSV and its relatives, with the header and the separator found from the expected columns."""

import csv
import io
import re
from collections.abc import Collection
from itertools import islice

import polars as pl

_SEPARATORS = ",\t;|"
_LINES_SEARCHED = 30


def header_key(name: str) -> str:
    """What is left of a column's name when case, spaces and punctuation are ignored."""
    return re.sub(r"[\s_.-]", "", name).casefold()


def read_delimited(text: str, expected: Collection[str]) -> tuple[pl.DataFrame, int]:
    """The cells as text, and the line number of the header."""
    header_line, separator, names = _find_header(text, expected)
    try:
        cells = _read_cells(text, header_line, separator)
    except pl.exceptions.PolarsError as error:
        raise ValueError(_find_fault(text, header_line, separator, len(names)) or error) from error
    for name in set(expected).intersection(names):
        if names.count(name) > 1:
            raise ValueError(f"the header has '{name}' twice")
    return cells.select(pl.all().str.strip_chars()), header_line


def _find_header(text: str, expected: Collection[str]) -> tuple[int, str, list[str]]:
    """The line and separator that yield most of the expected names; failing that, the first line."""
    wanted = {header_key(name) for name in expected}
    lines = text[:1_000_000].split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    readings = [
        (number, separator, [name.strip() for name in next(csv.reader([line], delimiter=separator))])
        for number, line in enumerate(lines, start=1)
        if line.strip()
        for separator in _SEPARATORS
    ]
    if not readings:
        raise ValueError("it is empty")

    def merit(reading: tuple[int, str, list[str]]) -> tuple[int, int, int]:
        number, _, names = reading
        return len(wanted.intersection(map(header_key, names))), -number, len(names)

    return max(readings, key=merit)


def _read_cells(text: str, header_line: int, separator: str) -> pl.DataFrame:
    def read(quote: str | None) -> pl.DataFrame:
        return pl.read_csv(
            text.encode(),
            separator=separator,
            quote_char=quote,
            skip_lines=header_line - 1,
            infer_schema=False,
        )

    try:
        return read('"')
    except pl.exceptions.ComputeError:
        if separator != "\t":
            raise
        return read(None)  # Many writers of TSV quote nothing, so a quotation mark is only a character.


def _find_fault(text: str, header_line: int, separator: str, width: int) -> str | None:
    """Polars does not say where a file is malformed, so look for the line."""
    lines = io.StringIO(text).readlines()
    rows = csv.reader(islice(lines, header_line, None), delimiter=separator, strict=True)
    start = header_line
    try:
        for row in rows:
            if len(row) > width:
                return (
                    f"line {start + 1} has {len(row)} fields and the header has {width}; "
                    f"a value that holds {separator!r} needs quotation marks right around it"
                )
            if "".join(lines[start : header_line + rows.line_num]).count('"') % 2:
                break
            start = header_line + rows.line_num
        else:
            return None
    except csv.Error:
        pass
    return f'line {start + 1} has a stray quotation mark; write 12" as "12"""'
