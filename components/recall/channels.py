"""Recall as a whole: the nearest items, merged with each other channel's quota."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from recfunnel.components.arrays import Floats, Ints, chunks
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.config import Config
from recfunnel.components.config.serving import ChannelSettings, Exclude
from recfunnel.components.durations import DAY
from recfunnel.components.errors import UserError
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.recall import sources
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.index import Index
from recfunnel.components.recall.retriever import Retriever, user_vectors

_SAMPLE = 256
_CHUNK = 4096
_SPARE_NEIGHBOURS = 50  # A user has often seen the nearest ones.


@dataclass(frozen=True)
class Recaller:
    """`indexes` has one for each channel that has a quota and needs its own. `added` items came after them."""

    config: Config
    retriever: Retriever
    indexes: dict[Channel, Index]
    added: Ints = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def build(cls, model: FactorizationMachine, snapshot: Snapshot, config: Config) -> Self:
        quotas, exact_up_to = config.channels, config.recall.exact_up_to
        established, new = by_age(snapshot, quotas)
        retriever = Retriever.build(model, snapshot, exact_up_to, established)

        def similarity_index(vectors: Floats, rows: Ints) -> Index:
            unit = sources.directions(vectors)
            return Index.build(unit, rows, unit[rows[:: len(rows) // _SAMPLE + 1]], exact_up_to)

        indexes = {}
        if quotas.new_items:
            indexes[Channel.NEW_ITEMS] = Index.build(
                retriever.vectors, new, user_vectors(model, snapshot.sample_query(_SAMPLE)), exact_up_to
            )
        if quotas.i2i:
            indexes[Channel.I2I] = similarity_index(retriever.vectors, established)
        if quotas.u2u2i:
            indexes[Channel.U2U2I] = similarity_index(
                present_user_vectors(model, snapshot), snapshot.histories.clickers()
            )
        return cls(config, retriever, indexes)

    def with_changes(self, changed: Ints, added: Ints) -> Self:
        """For items whose vectors are newer than the indexes. The `changed` include the `added`."""
        return replace(self, retriever=replace(self.retriever, changed=changed), added=added)

    def retrieve(self, query: Query, count: int | None = None, exclude: Exclude | None = None) -> Candidates:
        """Distinct candidates, in no order. The config fills in what is not given."""
        exclude = exclude or self.config.serving.exclude
        found = self.retriever.find(query, count or self.config.serving.recall_candidates, exclude)
        for more in self._other_channels(query, exclude):
            found = found.merge(more)
        return found

    def _other_channels(self, query: Query, exclude: Exclude) -> Iterator[Candidates]:
        quotas, retriever = self.config.channels, self.retriever

        def first(items: Ints, quota: int, channel: Channel) -> Candidates:
            return retriever.score(query, sources.first_allowed(query, items, quota, exclude), channel)

        if quotas.trending:
            yield first(sources.trending(query, quotas.trending, exclude), quotas.trending, Channel.TRENDING)
        if quotas.u2u2i:
            items = sources.clicked_by_neighbours(query, retriever, self.indexes[Channel.U2U2I])
            yield first(items, quotas.u2u2i, Channel.U2U2I)
        if quotas.i2i:
            items = sources.like_recent_clicks(
                query, retriever, self.indexes[Channel.I2I], quotas.i2i + _SPARE_NEIGHBOURS
            )
            yield first(items, quotas.i2i, Channel.I2I)
        if quotas.new_items:
            newcomers = replace(retriever, index=self.indexes[Channel.NEW_ITEMS], changed=self.added)
            yield newcomers.find(query, quotas.new_items, exclude, Channel.NEW_ITEMS)
        if quotas.buy_again and exclude == "none":
            yield first(sources.own_items(query), quotas.buy_again, Channel.BUY_AGAIN)


def by_age(snapshot: Snapshot, settings: ChannelSettings) -> tuple[Ints, Ints]:
    """The listed items with enough clicks in the last days, and those not seen before those days."""
    history, listed = snapshot.histories, snapshot.items.listed
    recent = history.times >= snapshot.end - settings.days * DAY
    clicks = np.bincount(history.items[recent & history.clicked], minlength=len(listed))
    established = np.flatnonzero(listed & (clicks >= settings.min_clicks))
    if not len(established):
        raise UserError(f"No item has {settings.min_clicks} recent clicks. Lower channels.min_clicks.")
    return established, np.flatnonzero(listed & (np.bincount(history.items[~recent], minlength=len(listed)) == 0))


def present_user_vectors(model: FactorizationMachine, snapshot: Snapshot) -> Floats:
    """The vector of each user number, at the end of the log."""
    parts = chunks(np.arange(len(snapshot.users)), _CHUNK)
    return np.vstack(
        [user_vectors(model, snapshot.query_at_end(users, np.full(len(users), snapshot.end))) for users in parts]
    )
