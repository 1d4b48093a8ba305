"""A bundle's items as they are now, with the upserts that came after it."""

import json
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import polars as pl
import torch

from recfunnel.components.arrays import Ints, with_room
from recfunnel.components.bundle import ROOM, Bundle
from recfunnel.components.columns import ITEM
from recfunnel.components.config.sources import TableSource
from recfunnel.components.features.fields import Bags
from recfunnel.components.live.cells import retyped_row
from recfunnel.components.live.filters import ItemColumns, require_column
from recfunnel.components.log.records import Cell, ItemNews, NewsSource
from recfunnel.components.request import Condition
from recfunnel.components.selection import Selection

_KEPT_SELECTIONS = 32


class LiveCatalog:
    """Takes over `bundle`'s arrays and writes to them, so that an upsert costs the same in any catalogue."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.revision = bundle, 0
        self._stored = ItemColumns(bundle.catalog.table, bundle.postings)
        self._changed_rows: dict[int, dict[str, Cell]] = {}
        self._changed: ItemColumns | None = None
        self.filtered: dict[str, Condition] = {}  # The last condition on each column, by which a successor warms up.
        # A bound method would make a cycle, and keep gigabytes of bundle until the collector's next full pass.
        self._selection = lru_cache(_KEPT_SELECTIONS)(partial(LiveCatalog._select, weakref.proxy(self)))

    def catch_up(self, log: NewsSource) -> None:
        """News makes a new `bundle`."""
        revision, news = log.item_news(self.bundle.snapshot.read_at, self.revision)
        if news:
            self._apply(news)
        self.revision = revision

    def select(self, conditions: Mapping[str, Condition]) -> Selection | None:
        return self._selection(json.dumps(conditions)) if conditions else None

    def rows(self, items: Ints) -> pl.DataFrame:
        """The present row of each of `items`, which must be known."""
        changed = np.fromiter(map(self._changed_rows.__contains__, items.tolist()), np.bool_, len(items))
        rows = self._stored.table[items[~changed] - 1]
        if not changed.any():
            return rows
        rows = pl.concat([rows, self._table_of(items[changed].tolist())], how="diagonal")
        return rows[np.argsort(np.argsort(changed, kind="stable"))]

    def _select(self, conditions_json: str) -> Selection:
        conditions, listed = json.loads(conditions_json), self.bundle.catalog.listed
        if self._changed is None:
            self._changed = ItemColumns(self._table_of(list(self._changed_rows)))
        for name in conditions:
            require_column(name, self._changed.table.columns, "The filter")
        mask = np.zeros(len(listed), np.bool_)
        mask[1 : len(self._stored.table) + 1] = self._stored.passing(conditions)
        if self._changed_rows:
            mask[self.bundle.recaller.retriever.changed] = self._changed.passing(conditions)
        self.filtered = self.filtered | conditions
        return Selection(mask & listed)

    def _table_of(self, items: list[int]) -> pl.DataFrame:
        """Typed as the stored table is, which a refresh may have read under a later config than the bundle's."""
        kinds = self._stored.table.schema
        numeric, lists = ([name for name in kinds if kinds[name] == kind] for kind in (pl.Float64, pl.List))
        source = TableSource.model_construct(numeric=numeric, lists=lists, path="")
        rows = [retyped_row(self._changed_rows[item], source) for item in items]
        added = dict.fromkeys((name for row in rows for name in row), pl.String())
        return pl.DataFrame(rows, added | dict(kinds))

    @torch.inference_mode()
    def _apply(self, news: Sequence[ItemNews]) -> None:
        stored = self._stored.table
        items = self.bundle.catalog.vocabulary.add([each.item_id for each in news])
        bundle = _with_room(self.bundle, int(items.max()) + 1)
        catalog, retriever = bundle.catalog, bundle.recaller.retriever
        for item, each in zip(items.tolist(), news, strict=True):
            row = stored.row(item - 1, named=True) if item <= len(stored) else {ITEM: each.item_id}
            self._changed_rows[item] = row | dict(each.columns)
            catalog.listed[item] = not each.hidden

        layout = bundle.snapshot.schema.items
        rows = [retyped_row(self._changed_rows[item], bundle.config.items) for item in items.tolist()]
        columns = {name: [row.get(name.removeprefix("item.")) for row in rows] for name in layout.fields}
        features = Bags.join([Bags.of(catalog.features.numbers[items, 0]), layout.encode(columns, len(items))])
        trends = bundle.snapshot.trends[-1, items]
        catalog.features.numbers[items], catalog.features.weights[items] = features.numbers, features.weights
        retriever.vectors[items] = retriever.model.item_vectors(features, trends).numpy()
        bundle.student_vectors[items] = bundle.student.item_vectors(features, trends).numpy()

        changed = np.fromiter(self._changed_rows, np.int32)
        self.bundle = replace(bundle, recaller=bundle.recaller.with_changes(changed, changed[changed > len(stored)]))
        self._changed = None
        self._selection.cache_clear()


def _with_room(bundle: Bundle, count: int) -> Bundle:
    """With rows for `count` item numbers, and some to spare that are not listed."""
    catalog, snapshot, recaller = bundle.catalog, bundle.snapshot, bundle.recaller
    if count <= len(catalog):
        return bundle
    size = count + int(count * ROOM / 4)
    features = Bags(with_room(catalog.features.numbers, size), with_room(catalog.features.weights, size))
    grown = catalog.with_arrays(features, with_room(catalog.listed, size))
    return replace(
        bundle,
        snapshot=replace(snapshot, items=grown, trends=with_room(snapshot.trends, size, axis=1)),
        recaller=replace(
            recaller, retriever=replace(recaller.retriever, vectors=with_room(recaller.retriever.vectors, size))
        ),
        student_vectors=with_room(bundle.student_vectors, size),
    )
