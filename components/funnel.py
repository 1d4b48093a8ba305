"""One request's way through the stages. Evaluation, batch commands and the service all take it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from recfunnel.components.arrays import Ints
from recfunnel.components.batching import as_rankings, choose_items, item_numbers, order_items
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates
from recfunnel.components.columns import ITEM
from recfunnel.components.config.serving import Exclude
from recfunnel.components.errors import UserError
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.vocabulary import UNKNOWN
from recfunnel.components.live.state import LiveState
from recfunnel.components.log.records import NewsSource
from recfunnel.components.recall.lookalikes import Lookalikes
from recfunnel.components.recall.sources import trending_instead
from recfunnel.components.request import Condition, Ranking, Request
from recfunnel.components.rerank.reranker import Reranker
from recfunnel.components.stages import Stages
from recfunnel.components.trace import Trace


class Funnel:
    """With a `log`, answers follow its events and upserts. Threads that ask at once take turns."""

    def __init__(self, bundle: Bundle, log: NewsSource | None = None, stages: Callable[[Bundle], Stages] = Stages.of):
        self.live = LiveState(bundle, log)
        self._settings, self._stages = bundle.config.serving, stages
        self._reranker = Reranker(self.live.catalog, bundle.config.rerank)
        self._lookalikes = Lookalikes(self.live)
        self._turn = threading.RLock()  # Upserts change arrays in place.

    @classmethod
    def load(cls, folder: Path, log: NewsSource | None = None) -> Self:
        return cls(Bundle.load(folder), log)

    @property
    def bundle(self) -> Bundle:
        return self.live.catalog.bundle

    def run(self, query: Query, n: int, exclude: Exclude, trace: Trace | None = None) -> Candidates:
        """If the trace forgives a stage's failure, the order of the stage before it stands."""
        trace, stages = trace or Trace(), self._stages(self.bundle)
        wide, narrow = max(self._settings.recall_candidates, n), max(self._settings.prerank_candidates, n)
        shortlist = recalled = self._recalled(query, wide, exclude, trace)
        if self._settings.prerank:
            scored = trace.run("prerank", lambda: stages.prerank.score(query, recalled), instead=lambda: recalled)
            shortlist = scored.shortlist(narrow)
        ranked = trace.run("rank", lambda: stages.rank.score(query, shortlist).best(), instead=shortlist.best)
        return trace.run("rerank", lambda: self._reranker.arrange(ranked, n), instead=lambda: ranked.first(n))

    def recommend(
        self, requests: Sequence[Request], n: int, exclude: Exclude | None = None, trace: Trace | None = None
    ) -> list[Ranking]:
        """The best `n` items for each request, or all that it may be given if those are fewer."""
        rule, trace = exclude or self._settings.exclude, trace or Trace()
        with self._turn:
            return choose_items(self.live, requests, n, rule, trace, lambda query: self.run(query, n, rule, trace))

    def recall(
        self, requests: Sequence[Request], n: int, exclude: Exclude | None = None, trace: Trace | None = None
    ) -> list[Ranking]:
        rule, trace = exclude or self._settings.exclude, trace or Trace()
        with self._turn:
            return choose_items(
                self.live, requests, n, rule, trace, lambda query: self._recalled(query, n, rule, trace).best(n)
            )

    def prerank(
        self, requests: Sequence[Request], item_ids: Sequence[Sequence[str]], trace: Trace | None = None
    ) -> list[Ranking]:
        trace = trace or Trace()

        def score(query: Query, items: Ints) -> Candidates:
            given, stage = self._given(query, items, trace), self._stages(self.bundle).prerank
            return trace.run("prerank", lambda: stage.score(query, given), instead=lambda: given)

        with self._turn:
            return order_items(self.live, requests, item_ids, trace, score)

    def rank(
        self, requests: Sequence[Request], item_ids: Sequence[Sequence[str]], trace: Trace | None = None
    ) -> list[Ranking]:
        """Each request's own items in order, unknown ones last. With impressions, scores are click chances."""
        trace = trace or Trace()

        def score(query: Query, items: Ints) -> Candidates:
            given, stage = self._given(query, items, trace), self._stages(self.bundle).rank
            return trace.run("rank", lambda: stage.score_slate(query, given), instead=lambda: given)

        with self._turn:
            return order_items(self.live, requests, item_ids, trace, score)

    def similar_items(self, item_id: str, n: int, filter: Mapping[str, Condition] | None = None) -> Ranking:
        """The `n` other items most like this one. An unknown item has none."""
        with self._turn:
            item, only = self._number_of(item_id), self.live.catalog.select(filter or {})
            if item == UNKNOWN or n < 1:
                return Ranking([], [], [])
            return as_rankings(self._lookalikes.similar_items(item, n, only), self.bundle.catalog.vocabulary)[0]

    def audience(self, item_id: str, n: int) -> dict[str, float]:
        """The `n` users most likely to want an item, best first, with their scores. An unknown item has none."""
        with self._turn:
            item = self._number_of(item_id)
            return self._lookalikes.audience(item, n) if self.bundle.catalog.listed[item] and n > 0 else {}

    def warm_up(self, predecessor: Funnel | None = None) -> None:
        """Compile the kernels and fill the look-ups, those that `predecessor` needed too, so that no request does."""
        for exclude in ("clicked", "none"):
            [ranking] = self.recommend([Request()], 2, exclude)
            self.recommend([Request("", recent_items=ranking.item_ids)], 2, exclude)
        self.rank([Request()], [ranking.item_ids])
        for item_id in ranking.item_ids[:1]:
            self.similar_items(item_id, 1, {ITEM: ranking.item_ids})
        if predecessor:
            for name, condition in predecessor.live.catalog.filtered.items():
                with suppress(UserError):  # This version may lack the column.
                    self.live.catalog.select({name: condition})

    def _number_of(self, item_id: str) -> int:
        self.live.catch_up()
        return int(item_numbers(self.bundle.snapshot, [item_id])[0])

    def _recalled(self, query: Query, count: int, exclude: Exclude, trace: Trace) -> Candidates:
        stage = self._stages(self.bundle).recall
        return trace.run(
            "recall",
            lambda: stage.retrieve(query, count, exclude).checked(),
            instead=lambda: trending_instead(query, count, exclude),
        )

    def _given(self, query: Query, items: Ints, trace: Trace) -> Candidates:
        stage = self._stages(self.bundle).recall
        return trace.run(
            "recall", lambda: stage.score(query, items).checked(), instead=lambda: Candidates.in_given_order(items)
        )
