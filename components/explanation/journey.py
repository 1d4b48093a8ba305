"""One item's rank and score at each stage, read from the trace of the request itself."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from recfunnel.components.arrays import Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates
from recfunnel.components.config.serving import Exclude
from recfunnel.components.explanation.results import Step
from recfunnel.components.features.snapshot import Query
from recfunnel.components.recall.retriever import user_vectors
from recfunnel.components.stages import Stages
from recfunnel.components.trace import Trace


@dataclass(frozen=True)
class Journey:
    """Of one known `item`, once `Funnel.run` has filled `trace` for the one request in `query`.

    No score depends on the other candidates, so a stage that never saw the item can be asked about it alone.
    """

    bundle: Bundle
    query: Query
    trace: Trace
    item: int
    n: int
    exclude: Exclude

    @property
    def alone(self) -> Ints:
        return np.array([[self.item]], np.int32)

    @property
    def recall_depth(self) -> int:
        return max(self.bundle.config.serving.recall_candidates, self.n)

    def steps(self) -> list[Step]:
        seen, rerank = self.trace.candidates, self.bundle.config.rerank
        given = self.bundle.recaller.retriever.score(self.query, self.alone)
        steps = [self._recall(float(given.scores[0, 0]))]
        if "prerank" in seen:
            steps.append(self._scoring("prerank", given, kept=seen["rank"]))
        steps.append(last := self._scoring("rank", given, kept=seen["rank"].first(self.n)))
        if rerank.spacing or rerank.diversity:
            place = self.place_in(seen["rerank"])
            steps.append(Step("rerank", last.score, place, last.of, last.kept, last.reached, bool(place)))
        return steps

    def place_in(self, candidates: Candidates) -> int | None:
        """Counted from 1."""
        places = np.flatnonzero(candidates.items[0] == self.item)
        return int(places[0]) + 1 if len(places) else None

    def _recall(self, score: float) -> Step:
        recalled, reached = self.trace.candidates["recall"], bool(self.query.allowed(self.alone, self.exclude).all())
        rank: int | None = self._rank_among(recalled, score)
        if rank and rank > self.recall_depth:
            is_small = len(self.bundle.recaller.retriever.index) <= self.bundle.config.recall.exact_up_to
            rank = max(rank, self._rank_in_catalog(score)) if is_small else None
        passed = bool(self.place_in(recalled))
        return Step("recall", score, rank, self._eligible() + (not reached), _count(recalled), reached, passed)

    def _scoring(self, stage: Literal["prerank", "rank"], given: Candidates, kept: Candidates) -> Step:
        rivals, stages = self.trace.candidates[stage], Stages.of(self.bundle)
        place, model = self.place_in(rivals), stages.prerank if stage == "prerank" else stages.rank
        score = float(rivals.scores[0, place - 1] if place else model.score(self.query, given).scores[0, 0])
        rank, of = self._rank_among(rivals, score), _count(rivals) + (not place)
        return Step(stage, score, rank, of, _count(kept), bool(place), bool(self.place_in(kept)))

    def _rank_among(self, rivals: Candidates, score: float) -> int:
        """With ties broken as `Candidates.best` breaks them."""
        ahead = (rivals.scores > score) | ((rivals.scores == score) & (rivals.items < self.item))
        return 1 + int(np.count_nonzero(ahead))

    def _rank_in_catalog(self, score: float) -> int:
        retriever = self.bundle.recaller.retriever
        ahead = np.flatnonzero(retriever.vectors @ user_vectors(retriever.model, self.query)[0] > score)
        ahead = ahead[ahead != self.item].astype(np.int32)  # Another type would compile a kernel mid-traffic.
        return 1 + int(np.count_nonzero(self.query.allowed(ahead[None], self.exclude)))

    def _eligible(self) -> int:
        """How many items the request may be given."""
        query, history = self.query, self.query.history
        met = history.items[history.starts[0] : history.ends[0]]
        met = np.unique(met if query.returned is None else np.append(met, query.returned))[None]
        excluded = np.count_nonzero(query.allowed(met, "none") != query.allowed(met, self.exclude))
        return int(np.count_nonzero(query.only.mask if query.only else query.snapshot.items.listed) - excluded)


def _count(candidates: Candidates) -> int:
    return int(np.count_nonzero(candidates.items))
