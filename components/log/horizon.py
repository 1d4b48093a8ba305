"""How far back training and refreshes read, so that their cost does not grow with the age of a site."""

from sqlalchemy import ColumnElement, Select, Table, func, select

from recfunnel.components.log.store import EventLog
from recfunnel.components.log.tables import events, responses

_SCORE_BYTES = 4


def horizon(log: EventLog, read_at: float, rows: int) -> float | None:
    """The stamp after which the log has `rows` returned items and `rows` events at most. None if all of it has."""
    returned = func.sum(func.length(responses.c.scores)).over(order_by=responses.c.id.desc())
    newest = select(responses.c.received, returned.label("size"))
    sizes = newest.where(responses.c.received <= read_at, responses.c.user_id.is_not(None)).subquery()
    beyond = [select(sizes.c.received).where(sizes.c.size > rows * _SCORE_BYTES), _beyond(read_at, rows)]
    return max(filter(None, (_first(log, query) for query in beyond)), default=None)


def stamp_before(log: EventLog, moment: float, rows: int, kind: ColumnElement[bool]) -> float | None:
    """The same, for the events of one kind that were received by `moment`."""
    return _first(log, _beyond(moment, rows).where(kind))


def received(log: EventLog, table: Table, after: float | None, until: float) -> ColumnElement[bool]:
    """Rows are numbered in the order of their stamps, and only the numbers have an index."""
    if after is None:
        return table.c.received <= until
    last = _first(log, select(table.c.id).where(table.c.received <= after).order_by(table.c.id.desc()))
    return (table.c.id > (last or 0)) & (table.c.received <= until)


def _beyond(moment: float, rows: int) -> Select[float]:
    return select(events.c.received).where(events.c.received <= moment).order_by(events.c.id.desc()).offset(rows)


def _first(log: EventLog, query: Select[float]) -> float | None:
    with log.database.reading() as connection:
        return connection.scalar(query.limit(1))
