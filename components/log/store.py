"""The event log, as the service writes it. Any number of threads and processes may share one."""

from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Table, bindparam, func, select

from recfunnel.components.log import tables
from recfunnel.components.log.database import Database, LogUnavailable, in_parts
from recfunnel.components.log.news import News
from recfunnel.components.log.records import Event, ItemNews, Response, Row
from recfunnel.components.log.tables import digest, head, tombstones

__all__ = ["EventLog", "LogUnavailable"]

_COUNT = head.update().values(accepted=head.c.accepted + bindparam("added"))


class EventLog(News, AbstractContextManager["EventLog"]):
    """A write that returns is on disk, but for `add_responses`. One that fails raises `LogUnavailable`."""

    def __init__(self, url: str) -> None:
        self.database = Database(url)
        super().__init__(self.database)

    def add_events(self, events: Sequence[Event]) -> int:
        """How many were new: an `event_id` counts once."""
        with self.database.writing() as (connection, now):
            rows = [
                (now, e.time, e.user_id, e.item_id, e.clicked, e.event_id, e.request_id, e.dwell_ms) for e in events
            ]
            added = self.database.insert(connection, tables.events, rows)
            connection.execute(_COUNT, {"added": added})
        return added

    def add_responses(self, responses: Sequence[Response], *, again: bool = False) -> None:
        """Leaves out those whose user was forgotten while they waited to be written.

        `again` is for a batch whose write failed, as a commit can succeed after its connection is lost.
        """
        packed = [(response, _packed(response)) for response in responses]
        user_ids = {response.user_id for response in responses if response.user_id is not None}
        with self.database.writing(durable=False) as (connection, now):
            forgotten = _forgotten_at(connection, user_ids)
            written = _written(connection, responses) if again else set()
            rows = [
                (now, *row)
                for response, row in packed
                if response.request_id not in written
                and (response.user_id not in forgotten or response.made > forgotten[response.user_id])
            ]
            self.database.insert(connection, tables.responses, rows)

    def upsert_items(self, rows: Sequence[ItemNews]) -> None:
        """Columns that are not given are kept, and so is `hidden` where it is None."""
        self._upsert(tables.items, [(row.item_id, row.columns, row.hidden) for row in rows])

    def upsert_users(self, rows: Mapping[str, Row]) -> None:
        self._upsert(tables.users, [(user_id, columns, None) for user_id, columns in rows.items()])

    def forget(self, *user_ids: str) -> None:
        digests = list(map(digest, user_ids))
        with self.database.writing() as (connection, now):
            for key in (tables.events.c.user_id, tables.responses.c.user_id, tables.users.c.id):
                connection.execute(key.table.delete().where(key.in_(user_ids)))
            connection.execute(tombstones.delete().where(tombstones.c.digest.in_(digests)))
            self.database.insert(connection, tombstones, [(each, now) for each in digests])
        self.database.scrub(now)

    def finish_forgetting(self) -> None:
        """Clears the traces that `forget` leaves in a large SQLite file, if there may be any. Writers wait for it."""
        with self.database.reading() as connection:
            latest = connection.scalar(select(func.max(tombstones.c.received)))
        if latest is not None:
            self.database.scrub(latest, may_take_long=True)

    def forgotten(self, user_ids: Iterable[str], since: float) -> set[str]:
        with self.database.reading() as connection:
            return {user_id for user_id, time in _forgotten_at(connection, set(user_ids)).items() if time > since}

    def event_count(self) -> int:
        """All that were ever accepted, forgotten since or not."""
        with self.database.reading() as connection:
            return int(connection.execute(select(head.c.accepted)).scalar_one())

    def clock(self) -> float:
        """The stamp of the last write, or 0. Every row up to it can be read, and every write to come is later."""
        with self.database.reading() as connection:
            return float(connection.execute(select(head.c.clock)).scalar_one())

    def close(self) -> None:
        self.database.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _upsert(self, table: Table, changes: Sequence[tuple[str, Row, bool | None]]) -> None:
        with self.database.writing() as (connection, now):
            last = connection.execute(select(head.c.revision)).scalar_one()
            rows = {}
            for keys in in_parts(key for key, _, _ in changes):
                removed = connection.execute(table.delete().where(table.c.id.in_(keys)).returning(table))
                rows.update({row.id: tuple(row) for row in removed})
            for revision, (key, columns, hidden) in enumerate(changes, start=last + 1):
                _, _, first, _, was_hidden, cells = rows.get(key, (key, now, revision, revision, None, "{}"))
                cells = _json(from_json(cells) | {name: (value, now) for name, value in columns.items()})
                rows[key] = (key, now, first, revision, was_hidden if hidden is None else hidden, cells)
            self.database.insert(connection, table, list(rows.values()))
            connection.execute(head.update().values(revision=last + len(changes)))


def _forgotten_at(connection: Connection, user_ids: Collection[str]) -> dict[str, float]:
    owners = {digest(user_id): user_id for user_id in user_ids}
    return {
        owners[found]: received
        for digests in in_parts(owners)
        for found, received in connection.execute(tombstones.select().where(tombstones.c.digest.in_(digests)))
    }


def _written(connection: Connection, responses: Sequence[Response]) -> set[str]:
    """Found by their times, which have an index."""
    stored, times = tables.responses.c, {response.time for response in responses}
    queries = (select(stored.request_id).where(stored.time.in_(part)) for part in in_parts(times))
    return {request_id for query in queries for request_id in connection.scalars(query)}


def _packed(response: Response) -> tuple[object, ...]:
    return (
        response.time,
        response.request_id,
        response.user_id,
        response.route,
        response.version,
        response.arm,
        response.experiment,
        response.seconds,
        response.failed,
        _json(dict(response.context)),
        _json(response.item_ids),
        array("f", response.scores).tobytes(),
        None if response.chances is None else array("f", response.chances).tobytes(),
    )


def _json(value: object) -> str:
    return to_json(value).decode()
