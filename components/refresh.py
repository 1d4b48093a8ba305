"""A version's weights, brought up to date with other data and no training."""

from dataclasses import replace

import polars as pl

from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.data.dataset import RATED, Dataset
from recfunnel.components.data.values import as_text, flattened, parse_categories, parse_lists, parse_numbers
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.fields import Bags, Buckets, Category, Field, Layout, Tags
from recfunnel.components.features.history import History
from recfunnel.components.features.judging import rated
from recfunnel.components.features.numbering import numbered, with_every_id
from recfunnel.components.features.snapshot import Snapshot

VACANT = ""  # In place of the id of a user who has left the data. No real id is empty.
_READ = (USER, ITEM, TIME, CLICKED, RATED)


def refreshed(bundle: Bundle, dataset: Dataset) -> Bundle:
    """The same weights and schema, with the histories, trends, items and indexes of `dataset`."""
    snapshot = _refreshed_snapshot(bundle.snapshot, dataset)
    recall = bundle.recaller.retriever.model
    return Bundle.assemble(bundle.config, snapshot, recall, bundle.student, bundle.ranker, bundle.evaluation)


def _refreshed_snapshot(old: Snapshot, dataset: Dataset) -> Snapshot:
    schema, events = old.schema, dataset.events.select(pl.selectors.by_name(*_READ, require_all=False))
    present = with_every_id(dataset.users, events[USER])
    users = Entities.encode("user", _renumbered("user", present, old.users, schema.requests), schema.requests, dataset)
    users = _without_leavers(users, present[USER], dataset.reborn_since(old.read_at))
    table = _renumbered("item", with_every_id(dataset.items, events[ITEM]), old.items, schema.items)
    items = Entities.encode("item", table, schema.items, dataset)

    events = numbered(events, users.vocabulary, items.vocabulary)
    histories, _ = History.of_users(events, len(users))
    counted = rated(events, schema.has_impressions)
    trends = schema.clock.present(events[ITEM].to_numpy(), events[CLICKED].to_numpy(), counted, len(items))
    return Snapshot(schema, users, items, histories, trends, events[TIME][-1], dataset.read_at)


def _renumbered(side: str, table: pl.DataFrame, old: Entities, layout: Layout) -> pl.DataFrame:
    """The ids that the weights know keep their numbers, even if `table` lacks them. The others follow."""
    key = table.columns[0]
    learned = old.table.select(key).head(layout.id_count - 1)
    ids = pl.concat([learned, table.select(key).join(learned, on=key, how="anti", maintain_order="left")])
    rows = ids.join(table, on=key, how="left", maintain_order="left")
    fields = {name.removeprefix(f"{side}."): field for name, field in layout.fields.items() if name.startswith(side)}
    typed = [_as_field(rows, name, field).alias(name) for name, field in fields.items()]
    return rows.with_columns(typed)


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


def _without_leavers(users: Entities, present: pl.Series, reborn: list[str]) -> Entities:
    """A number whose user has left keeps neither their id nor their id's feature. Only ids travel in a bundle.

    One who was forgotten and has come back keeps the id, but not what was learned of it.
    """
    ids = users.table[USER]
    stays = ids.is_in(present.implode())
    numbers = users.features.numbers.copy()
    numbers[1:, 0] *= (stays & ~ids.is_in(reborn)).to_numpy()
    return replace(users, table=ids.set(~stays, VACANT).to_frame(), features=Bags(numbers, users.features.weights))
