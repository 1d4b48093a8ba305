"""The log's tables. `received` is the log's clock at the write: wall-clock time, made to rise with each commit."""

import hashlib

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

FORMAT = 1

metadata = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers the rows of an INTEGER key only.

# One row. Every write starts by moving its clock, so writers take turns and commit in the order of their stamps.
head = Table(
    "recfunnel_head",
    metadata,
    Column("format", Integer, nullable=False),
    Column("clock", Double, nullable=False, default=0),
    Column("accepted", BigInteger, nullable=False, default=0),
    Column("revision", BigInteger, nullable=False, default=0),
)

events = Table(
    "recfunnel_events",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("received", Double, nullable=False),
    Column("time", Double, nullable=False, index=True),
    Column("user_id", Text, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("clicked", Boolean, nullable=False),
    Column("event_id", Text),
    Column("request_id", Text),
    Column("dwell_ms", Double),
    Index("recfunnel_events_of_user", "user_id", "received"),
    Index("recfunnel_events_once", "event_id", unique=True, sqlite_where=text("event_id IS NOT NULL")),
)

responses = Table(
    "recfunnel_responses",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("received", Double, nullable=False),
    Column("time", Double, nullable=False, index=True),
    Column("request_id", Text, nullable=False),
    Column("user_id", Text, index=True),
    Column("route", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("arm", Text, nullable=False),
    Column("experiment", Text),
    Column("seconds", Double, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("context", Text, nullable=False),  # JSON, as is the next.
    Column("item_ids", Text, nullable=False),
    Column("scores", LargeBinary, nullable=False),  # Float32, as is the next.
    Column("chances", LargeBinary),
    Index("recfunnel_responses_of_experiment", "experiment", "time"),
)


def _upserts(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("id", Text, primary_key=True),
        Column("received", Double, nullable=False),
        Column("first_revision", BigInteger, nullable=False),
        Column("revision", BigInteger, nullable=False, index=True),
        Column("hidden", Boolean),
        Column("cells", Text, nullable=False),  # JSON: each column's value, and when that was received.
    )


items = _upserts("recfunnel_items")
users = _upserts("recfunnel_users")

tombstones = Table(
    "recfunnel_tombstones",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("received", Double, nullable=False),
)


def digest(user_id: str) -> str:
    """What a tombstone keeps in place of the id."""
    return hashlib.blake2b(user_id.encode(), digest_size=16).hexdigest()
