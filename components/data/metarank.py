"""Metarank's JSON Lines, in which one file holds the items, the users, the rankings and the interactions."""

import re

import polars as pl

from recfunnel.components.columns import EVENT_ID, ITEM, POSITION, REQUEST, TIME, USER

KIND = "metarank_event"
ROLES = {"label": f"{KIND} == 'interaction'", "request": REQUEST, "position": POSITION}
"""What the columns of its log mean, where the config does not say."""

_FIELDS = pl.List(pl.Struct({"name": pl.String, "value": pl.String}))
_SCHEMA = pl.Schema(
    dict.fromkeys(["event", "id", "timestamp", "user", "session", "item", "ranking", "type"], pl.String)
    | {"items": pl.List(pl.Struct({"id": pl.String})), "fields": _FIELDS}
)
_SIGNS = [r'"event"\s*:\s*"(item|user|ranking|interaction)"', r'"id"\s*:', r'"(item|user|items)"\s*:', r'"timestamp"']


def recognises(text: str) -> bool:
    first = text[:1_000_000].lstrip().partition("\n")[0]
    return all(re.search(sign, first) for sign in _SIGNS)


def read(text: str, table: str, row: str) -> pl.DataFrame:
    """The events, the users or the items. The column `row` numbers the records."""
    records = pl.read_ndjson(text.encode(), schema=_SCHEMA).with_row_index(row, offset=1)
    strange = records.filter(~pl.col("event").is_in(["item", "user", "ranking", "interaction"]).fill_null(False))
    if strange.height:
        raise ValueError(f"record {strange[row][0]} is not an item, user, ranking or interaction event")
    if table in ("users", "items"):
        kind, key = ("user", USER) if table == "users" else ("item", ITEM)
        updates = records.filter(event=kind).sort("timestamp", maintain_order=True).rename({kind: key})
        return _with_fields(updates.group_by(key, maintain_order=True).agg(pl.col(row).last()), updates, key)
    return _log(records.filter(pl.col("event").is_in(["ranking", "interaction"])), row)


def _log(records: pl.DataFrame, row: str) -> pl.DataFrame:
    """One row for each item of a ranking, and one for each interaction."""
    is_ranking = pl.col("event") == "ranking"
    items = pl.when(is_ranking).then(pl.col("items").list.eval(pl.element().struct.field("id")))
    log = records.select(
        row,
        pl.coalesce("user", "session").alias(USER),
        items.otherwise(pl.concat_list("item")).alias(ITEM),
        pl.col("timestamp").alias(TIME),
        pl.when(is_ranking).then("id").otherwise("ranking").alias(REQUEST),
        pl.when(~is_ranking).then("id").alias(EVENT_ID),
        pl.col("event").alias(KIND),
        pl.coalesce("type", "event").alias("type"),
    )
    log = _with_fields(log, records, row).explode(ITEM)
    place = pl.int_range(1, pl.len() + 1).over(row)
    return log.with_columns(pl.when(pl.col(KIND) == "ranking").then(place).alias(POSITION))


def _with_fields(table: pl.DataFrame, records: pl.DataFrame, key: str) -> pl.DataFrame:
    """A column for each field, with the last value that the records give it. A list stays JSON text."""
    fields = records.select(key, "fields").explode("fields").unnest("fields").drop_nulls("name")
    fields = fields.filter(~pl.col("name").is_in(table.columns))
    wide = fields.pivot("name", index=key, values="value", aggregate_function="last")
    return table.join(wide, on=key, how="left", maintain_order="left")
