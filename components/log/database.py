"""Connections to the log's database: writes in turn, reads that wait for no writer, and one kind of failure."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain
from typing import Any

from sqlalchemy import BindParameter, ClauseElement, Connection, Table, bindparam, case, exc, inspect, select

from recfunnel.components.errors import Outage, UserError, require_format
from recfunnel.components.log.engines import WAIT_SECONDS, backend_for
from recfunnel.components.log.tables import FORMAT, head, metadata

Rows = list[tuple[Any, ...]]

MAX_ROWS = 1000  # In one statement, whose parameters both databases limit.
_TOO_LARGE_TO_INDEX = "54000"
_NOW: BindParameter[float] = bindparam("now")
_TICK = head.update().values(clock=case((head.c.clock < _NOW, _NOW), else_=head.c.clock + 1e-6)).returning(head.c.clock)


class LogUnavailable(Outage):
    """The log cannot be read or written just now. Nothing was acknowledged, and the call may be repeated."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The event log is unavailable: {reason}.")


class Database:
    def __init__(self, url: str) -> None:
        self._backend = backend_for(url)
        self._engine = self._backend.engine
        self._driver = self._engine.dialect.loaded_dbapi
        self._failures = (self._driver.Error, exc.DBAPIError, exc.TimeoutError, OSError)
        self._write_turn, self._lookup_turn = threading.Lock(), threading.Lock()
        self._kept: Connection | None = None
        with self.reading() as connection:
            if not inspect(connection).has_table(head.name):
                self._create()
            require_format("The event log", connection.execute(select(head.c.format)).scalar_one(), FORMAT)

    def _create(self) -> None:
        with self._backend.creating() as connection:
            metadata.create_all(connection)
            if connection.scalar(select(head.c.format)) is None:
                connection.execute(head.insert().values(format=FORMAT))

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except self._failures as error:
            raise self._explained(error) from None

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[tuple[Connection, float]]:
        """A transaction, and its stamp: later than that of any commit before it, whatever the machines' clocks do."""
        # Threads queue here, as SQLite would have them sleep and retry.
        if not self._write_turn.acquire(timeout=WAIT_SECONDS):
            raise LogUnavailable("it is busy with other writes")
        try:
            with self.reading() as connection, connection.begin():
                self._backend.set_durability(connection, durable)
                yield connection, connection.execute(_TICK, {"now": time.time()}).scalar_one()
        finally:
            self._write_turn.release()

    def insert(self, connection: Connection, table: Table, rows: Rows) -> int:
        """Adds the rows that break no unique index, and counts them. They hold every column but a serial key.

        It is one statement because `executemany` gives up the GIL at each row, and a busy process is slow to return it.
        """
        names = [column.name for column in table.columns if column is not table.autoincrement_column]
        blanks = f"({','.join([self._backend.placeholder] * len(names))})"
        added = 0
        for part in in_parts(rows):
            values = ",".join([blanks] * len(part))
            statement = f"INSERT INTO {table.name} ({','.join(names)}) VALUES {values} ON CONFLICT DO NOTHING"
            added += connection.exec_driver_sql(statement, tuple(chain.from_iterable(part))).rowcount
        return added

    def resume_numbering(self, connection: Connection, table: Table) -> None:
        """After adding rows that came with their serial keys."""
        self._backend.resume_numbering(connection, table)

    def lookup(self, query: ClauseElement) -> Callable[..., Rows]:
        """The query as a function of its parameters, compiled once and run straight on a kept connection."""
        compiled = query.compile(self._engine)
        statement, constants = str(compiled), dict(compiled.params or {})

        def run(**parameters: object) -> Rows:
            with self._lookup_turn:
                try:
                    if self._kept is None:
                        self._kept = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
                    rows: Rows = self._kept.connection.execute(statement, constants | parameters).fetchall()
                    return rows
                except self._failures as error:
                    self._drop_kept()
                    raise self._explained(error) from None

        return run

    def scrub(self, deleted_at: float, may_take_long: bool = False) -> None:
        with self.reading() as connection:
            if not self._backend.scrub(connection, deleted_at, may_take_long):
                raise LogUnavailable("the rows are deleted, but a long read keeps them from being overwritten")

    def close(self) -> None:
        with self._lookup_turn:
            self._drop_kept()
        self._engine.dispose()

    def _drop_kept(self) -> None:
        if self._kept is not None:
            self._kept.invalidate()
            self._kept.close()
            self._kept = None

    def _explained(self, error: BaseException) -> UserError:
        """From the driver's first line alone: the rest may quote users' data."""
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        reason = str(cause).partition("\n")[0].rstrip(".")
        if isinstance(cause, self._driver.DataError) or getattr(cause, "sqlstate", None) == _TOO_LARGE_TO_INDEX:
            return UserError(f"The event log cannot hold this value: {reason}.")
        return LogUnavailable(reason)


def in_parts[Key](keys: Iterable[Key]) -> Iterator[Sequence[Key]]:
    return batched(keys, MAX_ROWS, strict=False)
