"""Recall's candidates with the ranker's scores: what the student and the mining rounds learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Bools, Floats, Ints, Stored, chunks, stacked
from recfunnel.components.candidates import Channel
from recfunnel.components.config.serving import ServingSettings
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.rank.ranker import Opinions, Ranker
from recfunnel.components.recall.channels import gather
from recfunnel.components.recall.retriever import Retriever
from recfunnel.components.sampling.positives import blur

_TOP = 32
_DRAWN = 64
_CHUNK = 256


@dataclass(frozen=True)
class LabelledLists(Stored):
    """Each row is a request and its candidates: recall's top few, then some drawn from the ranks below."""

    fields: Bags
    starts: Ints
    ends: Ints
    now: Floats
    items: Ints
    repeats: Bools
    relevance: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.items)

    @classmethod
    def mine(
        cls, query: Query, retriever: Retriever, ranker: Ranker, settings: ServingSettings, rng: Generator
    ) -> Self:
        query = query[np.argsort(query.history.ends - query.history.starts, kind="stable")]
        parts = [
            _label(query[rows], retriever, ranker, settings, rng)
            for rows in chunks(np.arange(len(query)), _CHUNK)
        ]
        items, repeats, relevance, scores = map(stacked, zip(*parts, strict=True))
        return cls(
            query.fields,
            query.history.starts,
            query.history.ends,
            query.now,
            items,
            repeats,
            relevance,
            scores,
        )

    def query(self, snapshot: Snapshot, rows: Ints) -> Query:
        history = snapshot.histories.view(self.starts[rows], self.ends[rows])
        present = np.full(len(rows), len(snapshot.trends) - 1)
        return Query(snapshot, self.fields[rows], history, self.now[rows], present)


def _label(
    query: Query, retriever: Retriever, ranker: Ranker, settings: ServingSettings, rng: Generator
) -> tuple[Ints, Bools, Floats, Floats]:
    found = gather(retriever, query, settings.recall_candidates, settings.exclude, settings.repeat_candidates)
    found = found.best(settings.recall_candidates)
    found = found.take(draw_ranks(len(query), found.items.shape[1], rng))
    opinions = ranker.opinions(query, found.items)
    relevance = ranker.blend(
        Opinions(opinions.relevance, np.zeros_like(opinions.relevance)), found.recall_scores
    )
    return (
        found.items,
        found.channels == Channel.BUY_AGAIN,
        relevance,
        ranker.blend(opinions, found.recall_scores),
    )


def draw_ranks(rows: int, depth: int, rng: Generator) -> Ints:
    """The first ranks, then one from each of a series of ever wider bands down to `depth`."""
    if depth <= _TOP + _DRAWN:
        return np.tile(np.arange(depth), (rows, 1))
    spare = depth - _TOP - _DRAWN
    edges = _TOP + np.arange(_DRAWN + 1) + (spare * np.linspace(0, 1, _DRAWN + 1) ** 3).astype(np.int64)
    return np.hstack(
        [np.tile(np.arange(_TOP), (rows, 1)), rng.integers(edges[:-1], edges[1:], (rows, _DRAWN))]
    )


def likely_requests(timeline: Timeline, count: int, rng: Generator) -> Query:
    """Requests like those to come, with the present trends: users as they are now, and late moments of the log."""
    snapshot, requests = timeline.snapshot, timeline.requests
    rows = (len(requests) * np.sqrt(rng.random(count))).astype(np.int64)
    users = requests.users[rows]
    # A user's first draw is their present state, up to a half of all.
    is_present = np.zeros(count, np.bool_)
    is_present[np.sort(np.unique(users, return_index=True)[1])[: count // 2]] = True
    histories = snapshot.histories
    history = histories.view(
        histories.starts[users], np.where(is_present, histories.ends[users], requests.known[rows])
    )
    now = np.where(is_present, snapshot.end, requests.times[rows])
    query = snapshot.query(
        users, now, requests.context[rows], history, np.full(count, len(snapshot.trends) - 1)
    )
    return blur(query, rng, id_share=0.05)
