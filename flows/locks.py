"""Locks among the processes of one machine, which are files, and among machines, which PostgreSQL holds.

Either kind is released when its holder dies. PostgreSQL's also go with their connection, unknown to the holder,
who must therefore `confirm` one before each write that it guards.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from recfunnel.components.errors import Outage
from recfunnel.components.log.engines import PostgreSQL, postgres_url

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
# The server notices within a minute that a holder's machine is gone, and does not take a long step for idleness.
_SETTINGS = (
    "SET tcp_keepalives_idle=30; SET tcp_keepalives_interval=10; SET tcp_keepalives_count=3; SET idle_session_timeout=0"
)
_TRY = "SELECT pg_try_advisory_lock(hashtextextended(concat(current_schema(), '.recfunnel.' || :name), 0))"
_DOMAIN = "SELECT concat_ws('/', system_identifier, current_database(), current_schema()) FROM pg_control_system()"


class _Session:
    """A connection of its own, as its locks last exactly as long as it does."""

    def __init__(self, url: str) -> None:
        with _explained():
            self._connection = PostgreSQL(postgres_url(url)).engine.connect()
            self._connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(_SETTINGS)

    def ask(self, query: str, **parameters: str) -> object:
        with _explained():
            return self._connection.scalar(text(query), parameters)

    def is_alive(self) -> bool:
        with suppress(Outage):
            return not (self._connection.closed or self._connection.invalidated) and self.ask("SELECT true") is True
        return False

    def close(self) -> None:
        self._connection.close()
        self._connection.engine.dispose()


_sessions: dict[Path, _Session] = {}


class Lock:
    """Entering waits for it, and is re-entrant. `url` is of a PostgreSQL database.

    The file is taken first, so that the processes of one machine queue there.
    """

    def __init__(self, file: Path, url: str | None = None) -> None:
        self._file, self._url = file, url

    def __enter__(self) -> Self:
        with ExitStack() as taken:
            file = FileLock(self._file, is_singleton=True)
            try:
                taken.enter_context(file.acquire(timeout=1))
            except Timeout:
                self._tell_of_waiting("command")
                taken.enter_context(file)
            if not self._take_among_machines(taken):
                self._tell_of_waiting("machine")
                while not self._try():
                    time.sleep(_POLL_SECONDS)
            self._taken = taken.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._taken.close()

    @contextmanager
    def if_free(self) -> Iterator[bool]:
        """Yields whether the lock was free, and is now ours."""
        with ExitStack() as taken:
            is_ours = False
            with suppress(Timeout):
                taken.enter_context(FileLock(self._file, timeout=0.2))
                is_ours = self._take_among_machines(taken)
            yield is_ours

    def confirm(self, *, retake: bool = False) -> None:
        """`retake` suits work that is not spoilt by another holder's having come and gone."""
        if self._url is None or self._file not in _sessions or _sessions[self._file].is_alive():
            return
        if retake:
            _sessions[self._file].close()
            _sessions[self._file] = _Session(self._url)
            if self._try():
                return
            _sessions[self._file].close()
        raise Outage(f"The lock on this project's {self._file.name} was lost with its connection. Try again.")

    def _take_among_machines(self, taken: ExitStack) -> bool:
        if self._url is None or self._file in _sessions:
            return True
        _sessions[self._file] = _Session(self._url)
        taken.callback(lambda: _sessions.pop(self._file).close())
        return self._try()

    def _try(self) -> bool:
        return _sessions[self._file].ask(_TRY, name=self._file.name) is True

    def _tell_of_waiting(self, holder: str) -> None:
        logger.info("Waiting for another %s to finish with this project's %s", holder, self._file.name)


def domain(url: str) -> str:
    """Equal for all the addresses that lead to the same locks."""
    with closing(_Session(url)) as session:
        return str(session.ask(_DOMAIN))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        reason = str(error.orig).partition("\n")[0]
        raise Outage(f"Cannot reach PostgreSQL: {reason}") from None
