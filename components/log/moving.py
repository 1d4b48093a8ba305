"""Carries a SQLite log into another, so that no event, upsert or forgotten user is left behind."""

import logging
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, exc

from recfunnel.components.errors import UserError
from recfunnel.components.log.database import MAX_ROWS, Database
from recfunnel.components.log.tables import head, metadata

logger = logging.getLogger(__name__)


def settle(file: Path, url: str) -> None:
    """Before the log at `url` is used by a project whose default log is `file`."""
    moved = file.with_suffix(".moved.db")
    with FileLock(file.with_name("moving.lock"), mode=0o600):
        if not (url.startswith("sqlite:///") and Path(url.removeprefix("sqlite:///")).resolve() == file.resolve()):
            if file.exists() and _carry(file, url):
                file.rename(moved)
                logger.warning("The event log has moved. Delete %s, which /forget no longer reaches.", moved)
        elif moved.exists():
            raise UserError(
                "This project's event log has moved: set log.url or RECFUNNEL_LOG_URL. "
                f"To go back to the log as it was then, rename {moved} to {file.name}."
            )


def _carry(file: Path, url: str) -> bool:
    """Whether there were rows, which are now at `url`."""
    with closing(Database(f"sqlite:///{file}")) as old, old.reading() as source:
        if not _has_rows(source):
            return False
        _shut_others_out(source, file)
        with closing(Database(url)) as new:
            with new.reading() as target:
                if target.execute(head.select()).one() == source.execute(head.select()).one():
                    return True  # A kill came between the commit and the renaming.
            with new.writing() as (target, _):
                if _has_rows(target):
                    raise UserError(
                        f"Both {file} and the log that log.url or RECFUNNEL_LOG_URL names have rows, and they cannot "
                        "be merged. Name an empty database, and the file's rows will be carried there. Or delete the "
                        "file, and with it the record of its events, hidden items and forgotten users."
                    )
                logger.info("Carrying the event log over from %s", file)
                target.execute(head.delete())
                for table in metadata.sorted_tables:
                    for rows in source.execute(table.select()).mappings().partitions(MAX_ROWS):
                        target.execute(table.insert(), [dict(row) for row in rows])
                    new.resume_numbering(target, table)
    return True


def _has_rows(connection: Connection) -> bool:
    return any(connection.execute(table.select().limit(1)).first() for table in set(metadata.sorted_tables) - {head})


def _shut_others_out(connection: Connection, file: Path) -> None:
    """It fails while another has the file open, even idly: that one would go on writing to it."""
    try:
        connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except exc.OperationalError:
        raise UserError(f"The event log cannot move while {file} is in use. Stop the service, and try again.") from None
