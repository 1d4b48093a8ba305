"""One request's way through the stages. Evaluation, batch commands and the service all take it."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from recfunnel.components.arrays import Ints, chunks, padded
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query
from recfunnel.components.request import Ranking, Request
from recfunnel.components.stages import PreRankStage, RankStage, RecallStage

UNKNOWN_SCORE = -1e9
_CHUNK_REQUESTS = 128
_CHUNK_CANDIDATES = 32_768
_SOURCES = [channel.name.lower() for channel in Channel]


class Funnel:
    def __init__(
        self,
        bundle: Bundle,
        recall: RecallStage | None = None,
        prerank: PreRankStage | None = None,
        rank: RankStage | None = None,
    ) -> None:
        self.bundle = bundle
        self._settings = bundle.config.serving
        self._recall = recall or RecallStage(bundle)
        self._prerank = prerank or PreRankStage(bundle)
        self._rank = rank or RankStage(bundle)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Bundle.load(folder))

    def run(self, query: Query, n: int, exclude: Exclude) -> Candidates:
        recalled = self._recall.retrieve(query, max(self._settings.recall_candidates, n), exclude)
        shortlist = self._prerank.cut(query, recalled, max(self._settings.prerank_candidates, n))
        return self._rank.score(query, shortlist).best(n)

    def recommend(self, requests: Sequence[Request], n: int, exclude: Exclude | None = None) -> list[Ranking]:
        """The best `n` items for each request, or all that it may be given if those are fewer."""
        return self._choose(requests, n, lambda query: self.run(query, n, exclude or self._settings.exclude))

    def recall(self, requests: Sequence[Request], n: int, exclude: Exclude | None = None) -> list[Ranking]:
        rule = exclude or self._settings.exclude
        return self._choose(requests, n, lambda query: self._recall.retrieve(query, n, rule).best(n))

    def prerank(self, requests: Sequence[Request], item_ids: Sequence[Sequence[str]]) -> list[Ranking]:
        return self._order(requests, item_ids, self._prerank.score)

    def rank(self, requests: Sequence[Request], item_ids: Sequence[Sequence[str]]) -> list[Ranking]:
        """Each request's own items in order, unknown ones last. With impressions, scores are click chances."""
        return self._order(requests, item_ids, self._rank.score_slate)

    def warm_up(self) -> None:
        """Compile the kernels and fill the look-ups, so that the first real request does not."""
        for exclude in ("clicked", "none"):
            [ranking] = self.recommend([Request()], 1, exclude)
        self.rank([Request()], [ranking.item_ids])

    def _choose(
        self, requests: Sequence[Request], n: int, choose: Callable[[Query], Candidates]
    ) -> list[Ranking]:
        vocabulary = self.bundle.catalog.vocabulary
        rankings = []
        for part in chunks(np.arange(len(requests)), _chunk_size(n)):
            chosen = choose(self.bundle.snapshot.query_for([requests[index] for index in part]))
            for items, scores, channels in zip(chosen.items, chosen.scores, chosen.channels, strict=True):
                count = np.count_nonzero(items)
                sources = [_SOURCES[channel] for channel in channels[:count].tolist()]
                rankings.append(Ranking(vocabulary.ids(items[:count]), scores[:count].tolist(), sources))
        return rankings

    def _order(
        self,
        requests: Sequence[Request],
        item_ids: Sequence[Sequence[str]],
        score: Callable[[Query, Candidates], Candidates],
    ) -> list[Ranking]:
        lengths = np.array([len(ids) for _, ids in zip(requests, item_ids, strict=True)], np.int64)
        rankings = {}
        for part in _parts_of_like_length(lengths):
            query = self.bundle.snapshot.query_for([requests[index] for index in part])
            numbers = self.bundle.catalog.vocabulary.numbers(
                chain.from_iterable(item_ids[index] for index in part)
            )
            scored = score(query, self._recall.score(query, padded(numbers, lengths[part])))
            for index, scores in zip(part.tolist(), scored.scores, strict=True):
                rankings[index] = _ordered(item_ids[index], scores[: lengths[index]].tolist())
        return [rankings[index] for index in range(len(requests))]


def _chunk_size(candidates: int) -> int:
    return min(_CHUNK_CANDIDATES // max(candidates, 1) + 1, _CHUNK_REQUESTS)


def _parts_of_like_length(lengths: Ints) -> list[Ints]:
    """So that one long list does not pad many short ones."""
    left, parts = np.argsort(-lengths, kind="stable"), []
    while len(left):
        part, left = np.split(left, [_chunk_size(lengths[left[0]])])
        parts.append(part)
    return parts


def _ordered(item_ids: Sequence[str], scores: list[float]) -> Ranking:
    """An unknown item comes in at minus infinity, and leaves with a score that JSON and CSV can hold."""
    order = sorted(range(len(scores)), key=lambda place: -scores[place])
    return Ranking(
        [item_ids[place] for place in order],
        [max(scores[place], UNKNOWN_SCORE) for place in order],
        [_SOURCES[Channel.GIVEN]] * len(order),
    )
