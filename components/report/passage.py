"""The held-out users' way through the funnel, as its trace tells it."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from recfunnel.components.arrays import Floats, Ints, stacked
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates
from recfunnel.components.evaluation.holdout import HeldOutLists, Wanted
from recfunnel.components.evaluation.metrics import ndcg_by_user, recall_at
from recfunnel.components.evaluation.results import LIST_LENGTH
from recfunnel.components.features.snapshot import Query
from recfunnel.components.funnel import Funnel
from recfunnel.components.report.figures import Stage
from recfunnel.components.trace import Trace

_RANKER_COST = 10  # Of a candidate, against one that only recall and pre-rank score.
_MAX_COST = 10_000_000  # Over all users. It bounds the time and memory that a wide funnel takes.


def cost(recalled: int, ranked: int) -> int:
    return recalled + _RANKER_COST * ranked


@dataclass(frozen=True)
class Batch:
    """`shortlist` has the scores by which it was cut, and `ranked` the same items with the ranker's."""

    query: Query
    recalled: Candidates
    shortlist: Candidates
    ranked: Candidates
    served: Candidates


class Passage:
    """`batches` have a row for each of `users`. `clicks` are the users and items of their later clicks."""

    def __init__(self, bundle: Bundle, held: HeldOutLists) -> None:
        settings = bundle.config.serving
        ranked = settings.prerank_candidates if settings.prerank else settings.recall_candidates
        every = ceil(len(held.users) * cost(settings.recall_candidates, ranked) / _MAX_COST)
        self.bundle, self._funnel = bundle, Funnel(bundle)
        users = np.split(held.users, np.cumsum([len(query) for query in held.queries[:-1]], dtype=int))
        self.users = np.concatenate([part[::every] for part in users])
        is_asked = np.isin(held.clicks[0], self.users)
        self.clicks = held.clicks[0][is_asked], held.clicks[1][is_asked]
        self.batches = [self._run(query[np.arange(0, len(query), every)]) for query in held.queries]
        self.lists = stacked([batch.served.items for batch in self.batches])
        self._wanted = Wanted(self.users, *self.clicks)

    def quality(self, lists: Ints) -> Floats:
        return ndcg_by_user(self._wanted.hits(lists), self._wanted.counts, LIST_LENGTH)

    def stages(self) -> dict[str, Stage]:
        """Those that the config uses."""
        config = self.bundle.config
        passed = {
            "recall": [batch.recalled for batch in self.batches],
            "pre-rank": [batch.shortlist for batch in self.batches if config.serving.prerank],
            "rank": [batch.ranked.first(LIST_LENGTH) for batch in self.batches],
            "re-rank": [batch.served for batch in self.batches if config.rerank.spacing or config.rerank.diversity],
        }
        catalogue = Stage(items=self.bundle.catalog.listed.sum().item(), found=1)
        return {"catalogue": catalogue} | {name: self._stage(parts) for name, parts in passed.items() if parts}

    def _stage(self, parts: list[Candidates]) -> Stage:
        items = stacked([part.items for part in parts])
        found = recall_at(self._wanted.hits(items), self._wanted.counts, items.shape[1])
        return Stage(items=np.count_nonzero(items) / len(items), found=found)

    def _run(self, query: Query) -> Batch:
        settings, trace = self.bundle.config.serving, Trace()
        served = self._funnel.run(query, LIST_LENGTH, settings.exclude, trace)
        shortlist = recalled = trace.candidates["recall"]
        if settings.prerank:
            shortlist = trace.candidates["prerank"].shortlist(max(settings.prerank_candidates, LIST_LENGTH))
        return Batch(query, recalled, shortlist, trace.candidates["rank"], served)
