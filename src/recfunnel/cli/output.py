"""An output file is written in parts, and appears whole or not at all."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import polars as pl

from recfunnel.components.errors import UserError

logger = logging.getLogger(__name__)

Writer = Callable[[Iterable[pl.DataFrame]], None]

_PROGRESS_SECONDS = 10


@contextmanager
def table_writer(path: Path) -> Iterator[Writer]:
    """Entered before the work, so that a place that cannot be written to costs no wait."""
    if path.exists() and not path.is_file():
        raise UserError(f"Cannot write {path}: it is not a regular file.")
    target = path.resolve()
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".recfunnel-", dir=target.parent)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error

    def write(parts: Iterable[pl.DataFrame]) -> None:
        """There is at least one, if only for its columns."""
        draft, rows, told_at = Path(scratch.name, path.name), 0, time.monotonic()
        first = next(parts := iter(parts))
        with _appender(draft, first.clear()) as append:
            for part in chain([first], parts):
                append(part)
                rows += part.height
                if time.monotonic() - told_at > _PROGRESS_SECONDS:
                    logger.info("  %s rows so far", f"{rows:,}")
                    told_at = time.monotonic()
        draft.replace(target)
        logger.info("Wrote %s rows to %s", f"{rows:,}", path)

    with scratch:
        yield write


@contextmanager
def _appender(path: Path, header: pl.DataFrame) -> Iterator[Callable[[pl.DataFrame], None]]:
    with path.open("wb") as file:
        match path.suffix.lower():
            case ".parquet":
                from pyarrow.parquet import ParquetWriter

                with ParquetWriter(file, header.to_arrow().schema, compression="zstd") as writer:
                    yield lambda part: writer.write_table(part.to_arrow())
            case ".jsonl" | ".ndjson":
                yield lambda part: part.write_ndjson(file)
            case suffix:
                separator = "\t" if suffix == ".tsv" else ","
                header.write_csv(file, separator=separator)
                yield lambda part: part.write_csv(file, separator=separator, include_header=False)
