"""One request's way through the stages. Evaluation, batch commands and the service all take it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from recfunnel.components.arrays import Ints
from recfunnel.components.batching import as_rankings, choose_items, item_numbers, order_items
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query
from recfunnel.components.recall.lookalikes import Lookalikes
from recfunnel.components.request import Ranking, Request
from recfunnel.components.stages import PreRankStage, RankStage, RecallStage


class Funnel:
    def __init__(
        self,
        bundle: Bundle,
        recall: RecallStage | None = None,
        prerank: PreRankStage | None = None,
        rank: RankStage | None = None,
    ) -> None:
        self.bundle = bundle
        self._snapshot, self._settings = bundle.snapshot, bundle.config.serving
        self._recall = recall or RecallStage(bundle)
        self._prerank = prerank or PreRankStage(bundle)
        self._rank = rank or RankStage(bundle)
        self._lookalikes = Lookalikes(bundle.recaller.retriever, bundle.snapshot)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Bundle.load(folder))

    def run(self, query: Query, n: int, exclude: Exclude) -> Candidates:
        recalled = self._recall.retrieve(query, max(self._settings.recall_candidates, n), exclude)
        shortlist = self._prerank.cut(query, recalled, max(self._settings.prerank_candidates, n))
        return self._rank.score(query, shortlist).best(n)

    def recommend(self, requests: Sequence[Request], n: int, exclude: Exclude | None = None) -> list[Ranking]:
        """The best `n` items for each request, or all that it may be given if those are fewer."""
        rule = exclude or self._settings.exclude
        return choose_items(self._snapshot, requests, n, lambda query: self.run(query, n, rule))

    def recall(self, requests: Sequence[Request], n: int, exclude: Exclude | None = None) -> list[Ranking]:
        rule = exclude or self._settings.exclude
        return choose_items(self._snapshot, requests, n, lambda query: self._recall.retrieve(query, n, rule).best(n))

    def prerank(self, requests: Sequence[Request], item_ids: Sequence[Sequence[str]]) -> list[Ranking]:
        def score(query: Query, items: Ints) -> Candidates:
            return self._prerank.score(query, self._recall.score(query, items))

        return order_items(self._snapshot, requests, item_ids, score)

    def rank(self, requests: Sequence[Request], item_ids: Sequence[Sequence[str]]) -> list[Ranking]:
        """Each request's own items in order, unknown ones last. With impressions, scores are click chances."""

        def score(query: Query, items: Ints) -> Candidates:
            return self._rank.score_slate(query, self._recall.score(query, items))

        return order_items(self._snapshot, requests, item_ids, score)

    def similar_items(self, item_id: str, n: int) -> Ranking:
        """The `n` other items most like this one. An unknown item has none."""
        [item] = item_numbers(self._snapshot, [item_id])
        [ranking] = as_rankings(self._lookalikes.similar_items(item, n if item else 0), self._snapshot.items.vocabulary)
        return ranking

    def audience(self, item_id: str, n: int) -> dict[str, float]:
        """The `n` users most likely to want an item, best first, with their scores. An unknown item has none."""
        [item] = item_numbers(self._snapshot, [item_id])
        users = self._lookalikes.audience(item, n if item else 0, self._settings.exclude)
        return dict(zip(self._snapshot.users.vocabulary.ids(users.items[0]), users.scores[0].tolist(), strict=True))

    def warm_up(self) -> None:
        """Compile the kernels and fill the look-ups, so that the first real request does not."""
        for exclude in ("clicked", "none"):
            [ranking] = self.recommend([Request()], 1, exclude)
        self.rank([Request()], [ranking.item_ids])
