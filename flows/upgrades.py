"""Carries the embedded databases through an upgrade of the library that owns them."""

import logging
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from importlib import metadata
from pathlib import Path

logger = logging.getLogger(__name__)


def prepare(database: Path, library: str, migrate: Callable[[Path], None] | None = None) -> None:
    """If another release of the library used the database last, back it up and migrate it.

    The migration works on a copy, which replaces the content in one transaction, so a kill costs nothing.
    """
    stamp, installed = database.with_suffix(".version"), metadata.version(library)
    last = stamp.read_text() if stamp.exists() else "unknown"
    if last == installed:
        return
    if database.exists():
        backup = database.with_name(f"{database.stem}-{last}.backup.db")
        logger.info("%s is now %s. Backing up its database to %s", library, installed, backup)
        _copy(database, backup)
        if migrate:
            with tempfile.TemporaryDirectory(dir=database.parent) as scratch:
                draft = Path(scratch, database.name)
                _copy(database, draft)
                migrate(draft)
                _copy(draft, database)
    stamp.write_text(installed)


def _copy(source: Path, target: Path) -> None:
    """SQLite's own copy is consistent while others have either file open."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)
