"""Files of any supported format as tables of text."""

import csv
import difflib
import glob
import operator
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

import polars as pl

from recfunnel.components import columns
from recfunnel.components.config.sources import FileSource
from recfunnel.components.data.delimited import header_key
from recfunnel.components.data.formats import ROW, read_cells, row_counts
from recfunnel.components.data.ids import without_decimals
from recfunnel.components.data.limits import check_rows
from recfunnel.components.data.values import as_text, flattened, parse_categories
from recfunnel.components.errors import UserError

__all__ = [
    "FILE",
    "REST",
    "ROW",
    "EncodingError",
    "describe_absence",
    "matching",
    "read_files",
    "read_table",
    "spelled",
    "stacked",
]

FILE = "recfunnel.file"
REST = "recfunnel.rest"

_IDS = (columns.USER, columns.ITEM, columns.REQUEST)


class EncodingError(UserError):
    pass


def read_table(path: Path, required: Sequence[str] = ()) -> pl.DataFrame:
    """A batch command's input as text. The ids and the `required` columns are found whatever their case and spacing."""
    _check_size([path], "batch", str(path))
    table = _read_file(path, FileSource(path=str(path)), "batch", {*_IDS, *required}).drop(ROW)
    for name in required:
        if name not in table.columns:
            raise UserError(f"{path} {describe_absence(name, table.columns)}.")
    return table


def spelled(table: pl.DataFrame, optional: Sequence[str] = (), known: Sequence[pl.Series] = ()) -> pl.DataFrame:
    """What `read_table` gave, with its cells and the `optional` columns' names as training spells them.

    `known` are the model's own columns of ids, which tell an id that is really spelled `1.0` from one saved as a float.
    """
    try:
        table = table.rename(_match_header(table.columns, optional))
    except ValueError as error:
        raise UserError(f"In the input, {error}.") from error

    def spell(cells: pl.Series) -> pl.Series:
        if cells.name == columns.REQUEST:
            return cells
        if cells.name in _IDS:
            return without_decimals([cells, *(ids for ids in known if ids.name == cells.name)])[0]
        return parse_categories(cells)

    return pl.DataFrame([spell(flattened(cells)) for cells in table.iter_columns()])


def read_files(
    root: Path,
    source: FileSource,
    table: str,
    expected: Collection[str] = (),
    is_used: Callable[[str], bool] | None = None,
) -> list[pl.DataFrame]:
    """The matching files in order of name, with the FILE and ROW that each row came from.

    `table` is "events", "users" or "items", since one file may hold all three. A column that is neither expected
    nor used keeps its name alone. REST is a hash of what such columns held, which tells rows apart.
    """
    if not (names := matching(root, source.path)):
        raise UserError(f"No file matches {root / source.path}. Paths in the config are relative to its folder.")
    _check_size([root / name for name in names], table, source.path)
    return [
        _read_file(root / name, source, table, expected, is_used).with_columns(pl.lit(name, pl.Categorical).alias(FILE))
        for name in names
    ]


def matching(root: Path, pattern: str) -> list[str]:
    # glob.glob takes absolute patterns, which Path.glob refuses.
    matches = sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    return [pattern] if (root / pattern).is_file() else matches


def stacked(files: list[pl.DataFrame]) -> pl.DataFrame:
    """Empties the list, so that it does not keep rows alive that are later left out."""
    try:
        return pl.concat(files, how="diagonal")
    except pl.exceptions.PolarsError as error:
        names = ", ".join(name for file in files for name in file[FILE].head(1))
        raise UserError(f"A column holds lists in one file and text in another, among {names[:500]}.") from error
    finally:
        files.clear()


def describe_absence(name: str, present: Sequence[str]) -> str:
    nearest = difflib.get_close_matches(name, present, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return f"has no column '{name}'.{hint} Its columns are: {', '.join(present)[:500]}"


def _check_size(paths: Sequence[Path], table: str, pattern: str) -> None:
    rows = 0
    for path in paths:
        with _explaining_faults(path):
            for count in row_counts(path):
                check_rows(table, rows := rows + count, pattern)


def _read_file(
    path: Path, source: FileSource, table: str, expected: Collection[str], is_used: Callable[[str], bool] | None = None
) -> pl.DataFrame:
    remedy = "" if table == "batch" else ', or name its encoding in the config, such as encoding = "cp1252"'
    with _explaining_faults(path, f"it is not {source.encoding or 'UTF-8'} text. Save it as UTF-8{remedy}"):
        blocks = (_as_text(cells, expected) for cells in read_cells(path, source, table, expected))
        return pl.concat(_folded(text, {*expected, ROW}, is_used) if is_used else text for text in blocks)


def _as_text(cells: pl.DataFrame, expected: Collection[str]) -> pl.DataFrame:
    text = pl.DataFrame([as_text(column) for column in cells.drop(ROW).iter_columns()])
    text = text.rename(_match_header(text.columns, expected))
    return text.with_columns(cells[ROW]).filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))


def _folded(text: pl.DataFrame, expected: Collection[str], is_used: Callable[[str], bool]) -> pl.DataFrame:
    """REST depends neither on the order of the columns nor on empty ones, as files differ in both."""
    unused = [name for name in text.columns if name not in expected and not is_used(name)]
    hashes = [
        pl.lit(flattened(text[name])).hash(zlib.crc32(name.encode())) * text[name].is_not_null() for name in unused
    ]
    rest = reduce(operator.xor, hashes, pl.lit(0, pl.UInt64))
    return text.with_columns(rest.alias(REST), *(pl.lit(None).alias(name) for name in unused))


@contextmanager
def _explaining_faults(path: Path, undecodable: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise EncodingError(f"Cannot read {path}: {undecodable}.") from error
    except (ValueError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"Cannot read {path}: {reason}.") from error


def _match_header(header: Sequence[str], expected: Collection[str]) -> dict[str, str]:
    """New names for the columns that differ from an expected one only in case and spacing."""
    renames = {name: name.strip() for name in header if name.strip() not in header}
    # Polars would take these names for patterns.
    renames |= {name: f"({name})" for name in header if re.fullmatch(r"\*|\^.*\$", name)}
    for name in sorted(set(expected).difference(header)):
        alike = [given for given in header if header_key(given) == header_key(name) and given not in expected]
        if len(alike) > 1:
            raise ValueError(f"both '{alike[0]}' and '{alike[1]}' could be the column '{name}'")
        renames.update(dict.fromkeys(alike, name))
    return renames
