"""Recall's candidates with the ranker's scores: what the student and the mining rounds learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Floats, Ints, Stored, chunks, stacked
from recfunnel.components.candidates import Candidates
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.sampling.blur import hide_fields
from recfunnel.components.splitting import Workers
from recfunnel.components.splitting.models import Asked, Models

_TOP = 32
_DRAWN = 64
_CHUNK = 256


@dataclass(frozen=True)
class LabelledLists(Stored):
    """Each row is a request and its candidates: recall's top few, then some drawn from the ranks below.

    `scores` are the ranker's, and `relevance` is the same without its click term.
    """

    fields: Bags
    starts: Ints
    ends: Ints
    now: Floats
    items: Ints
    scores: Floats
    recall_scores: Floats
    channels: Ints
    relevance: Floats

    def __len__(self) -> int:
        return len(self.items)

    @classmethod
    def mine(cls, query: Query, recaller: Recaller, ranker: Ranker, rng: Generator, workers: Workers) -> Self:
        """The workers recall and score. In between, this process draws, and so always in the same order."""
        query = query[np.argsort(query.history.ends - query.history.starts, kind="stable")]
        models = Models(query.snapshot, recaller, ranker)
        asked = [Asked.of(query[rows]) for rows in chunks(np.arange(len(query)), _CHUNK)]
        recalled = workers.map(_recalled, models, asked)
        drawn = (found.take(draw_ranks(len(found.items), found.items.shape[1], rng)) for found in recalled)
        parts = list(workers.map(_labelled, models, zip(asked, drawn, strict=True)))
        history = query.history
        return cls(query.fields, history.starts, history.ends, query.now, *map(stacked, zip(*parts, strict=True)))

    def query(self, snapshot: Snapshot, rows: Ints) -> Query:
        history = snapshot.histories.view(self.starts[rows], self.ends[rows])
        present = np.full(len(rows), len(snapshot.trends) - 1)
        return Query(snapshot, self.fields[rows], history, self.now[rows], present)

    def candidates(self, rows: Ints) -> Candidates:
        return Candidates(self.items[rows], self.scores[rows], self.recall_scores[rows], self.channels[rows])


def _recalled(models: Models, asked: Asked) -> Candidates:
    found = models.recaller.retrieve(asked.query(models.snapshot))
    return found.best(int(np.count_nonzero(found.items, axis=1).max(initial=1)))


def _labelled(models: Models, part: tuple[Asked, Candidates]) -> tuple[Ints | Floats, ...]:
    (asked, found), ranker = part, models.ranker
    assert ranker, "`mine` gives one"
    opinions = ranker.opinions(asked.query(models.snapshot), found)
    return found.items, ranker.blend(opinions), opinions.recall, found.channels, ranker.relevance(opinions)


def draw_ranks(rows: int, depth: int, rng: Generator) -> Ints:
    """The first ranks, then one from each of a series of ever wider bands down to `depth`."""
    if depth <= _TOP + _DRAWN:
        return np.tile(np.arange(depth), (rows, 1))
    spare = depth - _TOP - _DRAWN
    edges = _TOP + np.arange(_DRAWN + 1) + (spare * np.linspace(0, 1, _DRAWN + 1) ** 3).astype(np.int64)
    drawn = rng.integers(edges[:-1], edges[1:], (rows, _DRAWN))
    return np.hstack([np.tile(np.arange(_TOP), (rows, 1)), drawn])


def likely_requests(timeline: Timeline, count: int, rng: Generator) -> Query:
    """Requests like those to come, with the present trends: users as they are now, and late moments of the log."""
    snapshot, requests = timeline.snapshot, timeline.requests
    rows = (len(requests) * np.sqrt(rng.random(count))).astype(np.int64)
    users, histories = requests.users[rows], snapshot.histories
    # A user's first draw is their present state, up to a half of all.
    is_present = np.zeros(count, np.bool_)
    is_present[np.sort(np.unique(users, return_index=True)[1])[: count // 2]] = True
    known = np.where(is_present, histories.ends[users], requests.known[rows])
    now = np.where(is_present, snapshot.end, requests.times[rows])
    history, periods = (histories.view(histories.starts[users], known), np.full(count, len(snapshot.trends) - 1))
    return hide_fields(
        snapshot.query(snapshot.users.features[users], now, requests.context[rows], history, periods),
        rng,
        id_share=0.05,
    )
