"""An output file appears whole or not at all."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from recfunnel.components.errors import UserError

logger = logging.getLogger(__name__)


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Entered before the work, so that a place that cannot be written to costs no wait."""
    if path.exists() and not path.is_file():
        raise UserError(f"Cannot write {path}: it is not a regular file.")
    target = path.resolve()
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".recfunnel-", dir=target.parent)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error

    def write(table: pl.DataFrame) -> None:
        draft = Path(scratch.name, path.name)
        _write(table, draft)
        draft.replace(target)
        logger.info("Wrote %s rows to %s", f"{table.height:,}", path)

    with scratch:
        yield write


def _write(table: pl.DataFrame, path: Path) -> None:
    match path.suffix.lower():
        case ".parquet":
            table.write_parquet(path)
        case ".jsonl" | ".ndjson":
            table.write_ndjson(path)
        case suffix:
            table.write_csv(path, separator="\t" if suffix == ".tsv" else ",", check_extension=False)
