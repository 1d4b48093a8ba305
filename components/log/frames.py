"""The log's rows as tables, for training and for the gates."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from sqlalchemy import ColumnElement, Select, Table, and_, false, func, select, true

from recfunnel.components.log import tables
from recfunnel.components.log.store import EventLog

_PAGE = 20_000
_TYPES = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean, bytes: pl.Binary}


def read_events(log: EventLog, *conditions: ColumnElement[bool], extra: Sequence[str] = ()) -> pl.DataFrame:
    names = ["time", "user_id", "item_id", "clicked", "request_id", *extra]
    return pl.concat(pages(log, tables.events, names, *conditions))


def read_responses(log: EventLog, *conditions: ColumnElement[bool], extra: Sequence[str] = ()) -> pl.DataFrame:
    """Anonymous ones are left out: no event can join them."""
    names = ["time", "user_id", "item_ids", "route", "request_id", *extra]
    decoded = pl.col("item_ids").str.json_decode(pl.List(pl.String))
    found = pages(log, tables.responses, names, *conditions)
    return pl.concat(page.drop_nulls("user_id").with_columns(decoded) for page in found)


def between(table: Table, start: float, end: float) -> ColumnElement[bool]:
    return (table.c.time >= start) & (table.c.time < end)


def pages(
    log: EventLog, table: Table, names: Sequence[str], *conditions: ColumnElement[bool]
) -> Iterator[pl.DataFrame]:
    """In the order received. Each page is a short read of its own, as a long one would hold up `forget`."""
    columns, serial = [table.c[name] for name in names], table.c.id
    with log.database.reading() as connection:
        # Adding 0 keeps SQLite from walking the whole table in the order of its key, in place of an index.
        first, last = connection.execute(select(func.min(serial + 0), func.max(serial + 0)).where(*conditions)).one()
    wanted = func.coalesce(and_(true(), *conditions), false())  # Opaque, or each page may scan a whole index.
    for start in range(first or 0, (last or 0) + 1, _PAGE):
        page = select(*columns).where(serial.between(start, start + _PAGE - 1), wanted).order_by(serial)
        yield fetch(log, page)


def fetch(log: EventLog, query: Select[Any]) -> pl.DataFrame:
    """The query must select plain columns."""
    with log.database.reading() as connection, connection.execute(query) as result:
        rows = result.cursor.fetchall()  # The driver's own tuples, at half the cost of SQLAlchemy's rows.
    schema = {column.name: _TYPES[column.type.python_type] for column in query.selected_columns}
    return pl.DataFrame(rows, schema, orient="row")
