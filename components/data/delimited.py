"""CSV and its relatives, with the header and the separator found from the expected columns."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from statistics import mode

import polars as pl

UNQUOTED = "\x1f"  # What a separator of several characters is replaced by.

_SEPARATORS = f",\t;|{UNQUOTED}"
_LINES_SEARCHED = 30
_ATOMIC_TYPE = re.compile(r":(token|float)(_seq)?$")


def split_type(name: str) -> tuple[str, str]:
    """The name and the type in a header such as RecBole's `genre:token_seq`. Other names have the type ''."""
    plain = _ATOMIC_TYPE.sub("", name)
    return plain, name[len(plain) + 1 :]


def header_key(name: str) -> str:
    """What is left of a column's name when case, spaces, punctuation and a declared type are ignored."""
    return re.sub(r"[\s_.-]", "", split_type(name)[0]).casefold()


def read_delimited(text: str, expected: Collection[str], names: Sequence[str] = ()) -> tuple[pl.DataFrame, int]:
    """The cells as text, and the line number of the header. With `names`, the file has no header."""
    if names:
        text = _with_header(text, names)
    header_line, separator, header = _find_header(text, names or expected)
    if f'{separator} "' in text and f"{separator} " in _top(text)[header_line - 1]:
        text = _without_padding(text, separator)
    try:
        cells = _read_cells(text, header_line, separator)
    except pl.exceptions.PolarsError as error:
        fault = _find_fault(text, header_line, separator, len(header), added_lines=bool(names))
        raise ValueError(fault or error) from error
    for name in set(expected).intersection(header):
        if header.count(name) > 1:
            raise ValueError(f"the header has '{name}' twice")
    return cells.select(pl.all().str.strip_chars()), header_line - bool(names)


def _top(text: str) -> list[str]:
    return text[:1_000_000].split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _usual_widths(text: str) -> dict[str, int]:
    """How many fields most lines have, by each separator."""
    lines = [line for line in _top(text) if line.strip()]
    if not lines:
        raise ValueError("it is empty")
    return {separator: mode(len(_split(line, separator)) for line in reversed(lines)) for separator in _SEPARATORS}


def _with_header(text: str, names: Sequence[str]) -> str:
    widths = _usual_widths(text)
    separator = next((separator for separator, width in widths.items() if width == len(names)), None)
    if separator is None:
        raise ValueError(f"its rows have {max(widths.values())} fields, and `columns` names {len(names)}")
    return f"{_joined([names], separator)}{text}"


def _without_padding(text: str, separator: str) -> str:
    """Polars takes a quotation mark after a space for a plain character."""
    return _joined(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), separator)


def _joined(rows: Iterable[Sequence[str]], separator: str) -> str:
    csv.writer(lines := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return lines.getvalue()


def _find_header(text: str, expected: Collection[str]) -> tuple[int, str, list[str]]:
    """The line and separator that yield most of the expected names; failing that, the first full line."""
    wanted = {header_key(name) for name in expected}
    lines = {number: line for number, line in enumerate(_top(text), start=1) if line.strip()}
    following = dict(zip(lines, [*lines.values()][1:], strict=False))
    widths = _usual_widths(text)
    readings = [(number, mark, _split(line, mark)) for number, line in lines.items() for mark in _SEPARATORS]

    def merit(reading: tuple[int, str, list[str]]) -> tuple[int, bool, int, int]:
        number, separator, names = reading
        below = len(_split(following.get(number, lines[number]), separator))
        is_full = 1 < widths[separator] == len(names) < 2 * sum(map(bool, names)) and below > 1
        return len(wanted.intersection(map(header_key, names))), is_full, -number, len(names)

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
        return read(None if separator == UNQUOTED else '"')
    except pl.exceptions.ComputeError:
        if separator != "\t":
            raise
        return read(None)  # Many writers of TSV quote nothing, so a quotation mark is only a character.


def _find_fault(text: str, header_line: int, separator: str, width: int, added_lines: int) -> str | None:
    """Polars does not say where a file is malformed, so look for the line."""
    lines = io.StringIO(text).readlines()
    rows = csv.reader(islice(lines, header_line, None), delimiter=separator, strict=True)
    start = header_line
    try:
        for row in rows:
            if len(row) > width:
                return (
                    f"line {start + 1 - added_lines} has {len(row)} fields and the header has {width}; "
                    f"a value that holds {separator!r} needs quotation marks right around it"
                )
            if "".join(lines[start : header_line + rows.line_num]).count('"') % 2:
                break
            start = header_line + rows.line_num
        else:
            return None
    except csv.Error:
        pass
    return f'line {start + 1 - added_lines} has a stray quotation mark; write 12" as "12"""'
