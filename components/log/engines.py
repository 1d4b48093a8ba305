"""All that differs between SQLite and PostgreSQL."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError

from recfunnel.components.errors import UserError

WAIT_SECONDS = 2
_CREATION_WAIT_SECONDS = 60
_NETWORK_WAITS = {"connect_timeout": "2", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
_QUICK_TO_REWRITE = 32 * 2**20
_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_BAD_URL = (
    "A database's address, such as log.url, should be postgresql:// and then USER:PASSWORD@HOST:PORT/DATABASE, with "
    "an @ in the password written as %40, or sqlite:////ABSOLUTE/PATH."
)


class SQLite:
    placeholder = "?"

    def __init__(self, path: Path) -> None:
        if not path.is_absolute():
            raise UserError(_BAD_URL)
        self._path = path
        self.engine: Engine = create_engine(
            URL.create("sqlite", database=str(path)), paramstyle="named", connect_args={"timeout": WAIT_SECONDS}
        )
        event.listen(self.engine, "connect", self._configure)
        event.listen(self.engine, "do_connect", self._create_file)

    def _create_file(self, *_: object) -> None:
        # Never reopened: closing any descriptor of the file would drop the locks that SQLite holds on it.
        with suppress(FileExistsError):
            self._path.touch(mode=0o600, exist_ok=False)

    @staticmethod
    def _configure(connection: sqlite3.Connection, _: object) -> None:
        # A checkpoint every 40 MB rather than every 4 writes the busiest pages of the indexes less often.
        for setting in ("secure_delete=ON", "fullfsync=ON", "wal_autocheckpoint=10000", "journal_size_limit=67108864"):
            connection.execute(f"PRAGMA {setting}")

    @contextmanager
    def creating(self) -> Iterator[Connection]:
        # The switch to WAL does not wait its turn as other statements do.
        with FileLock(f"{self._path}.lock", _CREATION_WAIT_SECONDS, mode=0o600), self.engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def set_durability(self, connection: Connection, durable: bool) -> None:
        connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")

    def resume_numbering(self, connection: Connection, table: Table) -> None:
        """SQLite always goes on from the highest key."""

    def scrub(self, connection: Connection, deleted_at: float, may_take_long: bool) -> bool:
        """Whether the write-ahead log, which still holds the deleted rows, could be emptied."""
        # `secure_delete` misses the odd copy that a row left behind when it moved between pages. Only a rewrite of
        # the whole file clears those, and writers wait for it. The header notes the last deletion that one covered.
        deletion = zlib.crc32(repr(deleted_at).encode()) >> 1
        if connection.exec_driver_sql("PRAGMA user_version").scalar_one() != deletion and (
            may_take_long or connection.exec_driver_sql(_SIZE).scalar_one() <= _QUICK_TO_REWRITE
        ):
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql(f"PRAGMA user_version={deletion}")
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()


class PostgreSQL:
    placeholder = "%s"

    def __init__(self, url: URL) -> None:
        options = f"{url.query.get('options', '')} -c lock_timeout={WAIT_SECONDS}s"
        try:
            self.engine: Engine = create_engine(url, pool_pre_ping=True, connect_args={"options": options})
        except ImportError as error:
            raise UserError("PostgreSQL needs the `postgres` extra: pip install 'psycopg[binary]'.") from error

    @contextmanager
    def creating(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout='{_CREATION_WAIT_SECONDS}s'")
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('recfunnel'))")
            yield connection

    def set_durability(self, connection: Connection, durable: bool) -> None:
        connection.exec_driver_sql(f"SET LOCAL synchronous_commit={'on' if durable else 'off'}")

    def resume_numbering(self, connection: Connection, table: Table) -> None:
        if (key := table.autoincrement_column) is not None:
            connection.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))

    def scrub(self, connection: Connection, deleted_at: float, may_take_long: bool) -> bool:
        """The server's files are beyond a client's reach: its vacuum reclaims the rows."""
        return True


def backend_for(url: str) -> SQLite | PostgreSQL:
    if url.startswith("sqlite:///"):
        return SQLite(Path(url.removeprefix("sqlite:///")))  # Not parsed: a folder's name may hold a ? or a %.
    return PostgreSQL(postgres_url(url))


def postgres_url(url: str) -> URL:
    """With our driver, and with limits to the wait for a server that has vanished unless the address sets its own."""
    try:
        parsed = make_url(url)
    except ArgumentError, ValueError:
        raise UserError(_BAD_URL) from None  # The cause quotes the URL.
    # After a bare @ in a password, the rest of it would be taken for the host, and shown in errors.
    if parsed.get_backend_name() not in ("postgres", "postgresql") or url.count("@") > 1:
        raise UserError(_BAD_URL)
    return parsed.set(drivername="postgresql+psycopg", query={**_NETWORK_WAITS, **parsed.query})
