"""CSV and its relatives, with the header and the separator found from the expected columns."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from statistics import mode

import polars as pl

from recfunnel.components.data.limits import check_columns

_UNQUOTED = "\x1f"  # What a separator of several characters is replaced by.
_SEPARATORS = f",\t;|{_UNQUOTED}"
_DOUBLE_COLONS = re.compile(r"\s*\w+::")
_LINES_SEARCHED = 30
_ATOMIC_TYPE = re.compile(r":(token|float)(_seq)?$")


def split_type(name: str) -> tuple[str, str]:
    """The name and the type in a header such as RecBole's `genre:token_seq`. Other names have the type ''."""
    plain = _ATOMIC_TYPE.sub("", name)
    return plain, name[len(plain) + 1 :]


def header_key(name: str) -> str:
    """What is left of a column's name when case, spaces, punctuation and a declared type are ignored."""
    return re.sub(r"[\s_.-]", "", split_type(name)[0]).casefold()


def read_delimited(
    text: Iterable[str], expected: Collection[str], names: Sequence[str] = ()
) -> tuple[Iterator[pl.DataFrame], int]:
    """The cells of each block of `text`, and the line number of the header. With `names`, the file has no header."""
    top = next(_prepared(text, names))
    header_line, separator, header = _find_header(top, names or expected)
    check_columns(len(header))
    for name in set(expected).intersection(header):
        if header.count(name) > 1:
            raise ValueError(f"the header has '{name}' twice")
    is_padded = f"{separator} " in _top(top)[header_line - 1]
    title_marks = "".join(_top(top)[: header_line - 1]).count('"')

    def read(quote: str | None) -> Iterator[pl.DataFrame]:
        records = _prepared(_whole_records(text, title_marks) if quote else text, names)
        blocks = (_without_padding(block, separator) if is_padded else block for block in records)
        return _cells(blocks, separator, quote, header_line, len(header), added_lines=bool(names))

    # Many writers of TSV quote nothing, so a quotation mark is only a character.
    is_plain = separator == _UNQUOTED or (
        separator == "\t" and any('"' in block for block in text) and _fails(read('"'))
    )
    return read(None if is_plain else '"'), header_line - bool(names)


def _prepared(text: Iterable[str], names: Sequence[str]) -> Iterator[str]:
    """The blocks, with a header on top and one character between fields."""
    blocks = iter(text)
    first = next(blocks)
    if _DOUBLE_COLONS.match(first):
        first, blocks = first.replace("::", _UNQUOTED), (block.replace("::", _UNQUOTED) for block in blocks)
    yield _with_header(first, names) if names else first
    yield from blocks


def _whole_records(text: Iterable[str], title_marks: int) -> Iterator[str]:
    """The blocks, joined where one ends within quotation marks. Those above the header quote nothing."""
    pending, marks = [], -title_marks
    for block in text:
        pending.append(block)
        marks += block.count('"')
        if not marks % 2:
            yield "".join(pending)
            pending = []
    if pending:
        yield "".join(pending)


def _cells(
    blocks: Iterable[str], separator: str, quote: str | None, header_line: int, width: int, added_lines: int
) -> Iterator[pl.DataFrame]:
    """Each block after the first gets a header of numbers, so that all are read alike."""
    names: list[str] = []
    for block in blocks:
        text = _joined([list(map(str, range(len(names))))], separator) + block if names else block
        try:
            cells = pl.read_csv(
                text.encode(), separator=separator, quote_char=quote, skip_lines=header_line - 1, infer_schema=False
            )
        except pl.exceptions.PolarsError as error:
            raise ValueError(_find_fault(text, header_line, separator, width, added_lines) or error) from error
        cells.columns = names = names or cells.columns
        yield cells.select(pl.all().str.strip_chars())
        header_line, added_lines = 1, added_lines - text.count("\n") + 1


def _fails(cells: Iterator[pl.DataFrame]) -> bool:
    try:
        deque(cells, maxlen=0)
    except ValueError:
        return True
    return False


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
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return _joined(rows, separator) if f'{separator} "' in text else text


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
