"""A version's weights, brought up to date with other data and no training."""

from dataclasses import replace

import numpy as np
import polars as pl

from recfunnel.components import columns
from recfunnel.components.arrays import Bools
from recfunnel.components.bundle import Bundle
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.values import as_text, flattened, parse_categories, parse_lists, parse_numbers
from recfunnel.components.features.entities import Entities, with_every_id
from recfunnel.components.features.fields import Bags, Buckets, Category, Field, Layout, Tags
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.features.timeline import Timeline

VACANT = ""  # In place of the id of a user who has left the data. No real id is empty.


def refreshed(bundle: Bundle, dataset: Dataset) -> Bundle:
    """The same weights and schema, with the histories, trends, items and indexes of `dataset`."""
    snapshot = _refreshed_snapshot(bundle.snapshot, dataset)
    recall = bundle.recaller.retriever.model
    return Bundle.assemble(bundle.config, snapshot, recall, bundle.student, bundle.ranker, bundle.evaluation)


def _refreshed_snapshot(old: Snapshot, dataset: Dataset) -> Snapshot:
    schema, events = old.schema, dataset.events
    user_table, listed_users = with_every_id(dataset.users, events[columns.USER])
    item_table, listed_items = with_every_id(dataset.items, events[columns.ITEM])
    users = _renumbered("user", user_table, np.arange(len(user_table)) < listed_users, old.users, schema.requests)
    items = _renumbered("item", item_table, np.arange(len(item_table)) < listed_items, old.items, schema.items)
    users = _without_leavers(users, user_table[columns.USER])
    contexts = [pl.lit(None, pl.String).alias(columns.context(name)) for name in schema.context]
    return Timeline.build(events.with_columns(contexts), schema, users, items, dataset.read_at).snapshot


def _renumbered(side: str, table: pl.DataFrame, listed: Bools, old: Entities, layout: Layout) -> Entities:
    """The ids that the weights know keep their numbers, even if `table` lacks them. The others follow."""
    key = table.columns[0]
    learned = old.table.select(key).head(layout.id_count - 1)
    ids = pl.concat([learned, table.select(key).join(learned, on=key, how="anti", maintain_order="left")])
    rows = ids.join(table, on=key, how="left", maintain_order="left")
    fields = {name.removeprefix(f"{side}."): field for name, field in layout.fields.items() if name.startswith(side)}
    rows = rows.with_columns(_as_field(rows, name, field).alias(name) for name, field in fields.items())
    is_listed = ids[key].is_in(table[key].filter(listed).implode()).to_numpy()
    return replace(Entities.encode(side, rows, 0, layout), listed=np.concatenate([[False], is_listed]))


def _as_field(table: pl.DataFrame, name: str, field: Field) -> pl.Series:
    """A column as the weights learned it. Today's config may read it as another kind, or not at all."""
    cells = table.get_column(name, default=pl.repeat(None, len(table), dtype=pl.String, eager=True))
    match field:
        case Buckets():
            return cells if cells.dtype.is_float() else parse_numbers(flattened(cells))
        case Category():
            return parse_categories(flattened(as_text(cells)))
        case Tags():
            return parse_lists(as_text(cells), "|")


def _without_leavers(users: Entities, present: pl.Series) -> Entities:
    """A number whose user has left keeps neither their id nor their id's feature. Only ids travel in a bundle."""
    ids = users.table[columns.USER]
    stays = ids.is_in(present.implode())
    numbers = users.features.numbers.copy()
    numbers[1:, 0] *= stays.to_numpy()
    return Entities(ids.set(~stays, VACANT).to_frame(), Bags(numbers, users.features.weights), users.listed)
