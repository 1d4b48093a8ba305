"""Candidates besides the nearest items. Each source proposes items for a request, and recall scores them."""

from dataclasses import dataclass

import numpy as np

from recfunnel.components.arrays import Floats, Ints, for_each_row, offsets_of, padded
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.crosses import REPEAT_DEPTH
from recfunnel.components.features.snapshot import Query
from recfunnel.components.recall.index import Index
from recfunnel.components.recall.retriever import Retriever, user_vectors

_SEED_CLICKS = 5
_NEIGHBOURS = 20
_NEIGHBOUR_CLICKS = 20


@dataclass(frozen=True)
class Votes:
    """Weighted proposals, as flat arrays. Those for the same request and item add up."""

    rows: Ints
    items: Ints
    weights: Floats

    @classmethod
    def of(cls, items: Ints, weights: Floats) -> Votes:
        """From arrays whose first axis is the request."""
        rows = np.arange(len(items)).repeat(items[0].size)
        return cls(rows, items.ravel(), np.broadcast_to(weights, items.shape).ravel())

    def ranked(self, query: Query) -> Ints:
        """[requests, items]: the listed items, most votes first."""
        listed = query.snapshot.items.listed
        counted = listed[self.items] & (self.weights > 0)
        pairs, pair_of = np.unique(self.rows[counted] * len(listed) + self.items[counted], return_inverse=True)
        rows, items = np.divmod(pairs, len(listed))
        order = np.lexsort([-np.bincount(pair_of, self.weights[counted]), rows])
        return padded(items[order].astype(np.int32), np.diff(offsets_of(rows, len(query))))


def first_allowed(query: Query, items: Ints, count: int, exclude: Exclude) -> Ints:
    allowed = query.allowed(items, exclude)
    return np.take_along_axis(allowed, np.argsort(allowed == 0, axis=1, kind="stable")[:, :count], axis=1)


def trending(query: Query, count: int, exclude: Exclude) -> Ints:
    """The items with the most clicks of late, and enough of them that each request may be given `count`."""
    order, wanted = query.snapshot.trending, count + query.most_excluded(exclude)
    passed, depth = query.only.mask if query.only else query.snapshot.items.listed, 2 * wanted
    while len(items := order[:depth][passed[order[:depth]]]) < wanted and depth < len(order):
        depth *= 8
    return for_each_row(items[:wanted], len(query))


def trending_instead(query: Query, count: int, exclude: Exclude) -> Candidates:
    """What stands in for recall when it fails."""
    items = first_allowed(query, trending(query, count, exclude), count, exclude)
    return Candidates.in_given_order(items, Channel.TRENDING)


def own_items(query: Query) -> Ints:
    """What each user clicked most, recent clicks counting for more."""
    history = query.history
    rows, events = history.events(REPEAT_DEPTH)
    ages = np.maximum(query.now[rows] - history.times[events], 0)
    weights = history.clicked[events] / (query.snapshot.schema.ages[1] + ages)
    return Votes(rows, history.items[events], weights).ranked(query)


def like_recent_clicks(query: Query, retriever: Retriever, similar: Index, count: int) -> Ints:
    """i2i: the `count` nearest to each of the last few clicks, the nearest and the latest counting most."""
    seeds = query.history.recent_clicks.items[:, -_SEED_CLICKS:]
    near = similar.search(directions(retriever.vectors[seeds.ravel()]), count + 1)[:, : count + 1]
    near = near.reshape(*seeds.shape, -1)
    recency = (seeds > 0) / np.arange(seeds.shape[1], 0, -1)
    weights = recency[..., None] / np.arange(1, near.shape[2] + 1) * (near != seeds[..., None])
    return Votes.of(near, weights).ranked(query)


def clicked_by_neighbours(query: Query, retriever: Retriever, similar: Index) -> Ints:
    """u2u2i: the last clicks of the most similar users, the most similar counting most."""
    near = similar.search(directions(user_vectors(retriever.model, query)), _NEIGHBOURS)[:, :_NEIGHBOURS]
    clicks = query.snapshot.histories[near.ravel()].recent_clicks.items[:, -_NEIGHBOUR_CLICKS:]
    return Votes.of(clicks.reshape(*near.shape, -1), 1 / np.sqrt(np.arange(1, near.shape[1] + 1))[:, None]).ranked(
        query
    )


def directions(vectors: Floats) -> Floats:
    """The FM's Σ v at length 1, so that dot products are cosines."""
    latent = vectors[:, 1:]
    unit: Floats = latent / (np.linalg.norm(latent, axis=1, keepdims=True) + np.float32(1e-12))
    return unit
