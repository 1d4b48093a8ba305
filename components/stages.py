"""The three stages. Each takes a batch of requests and passes arrays to the next."""

from dataclasses import dataclass
from typing import Self

import torch

from recfunnel.components.arrays import Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query


class RecallStage:
    def __init__(self, bundle: Bundle) -> None:
        self._recaller = bundle.recaller

    def retrieve(self, query: Query, count: int, exclude: Exclude) -> Candidates:
        return self._recaller.retrieve(query, count, exclude)

    def score(self, query: Query, items: Ints) -> Candidates:
        return self._recaller.retriever.score(query, items)


class PreRankStage:
    def __init__(self, bundle: Bundle) -> None:
        self._student, self._vectors = bundle.student, bundle.student_vectors

    def score(self, query: Query, candidates: Candidates) -> Candidates:
        return self._student.score(query, candidates, self._vectors).checked()

    def cut(self, query: Query, candidates: Candidates, count: int) -> Candidates:
        return self.score(query, candidates).shortlist(count)


class RankStage:
    def __init__(self, bundle: Bundle) -> None:
        self._ranker = bundle.ranker

    def score(self, query: Query, candidates: Candidates) -> Candidates:
        """For choosing from the catalogue: relevance and the chance of a click together."""
        return self._ranker.score(query, candidates).checked()

    @torch.inference_mode()
    def score_slate(self, query: Query, candidates: Candidates) -> Candidates:
        """For items that will be shown anyway: the chance of a click, where the log has impressions."""
        if self._ranker.clicks is None:
            return self.score(query, candidates)
        logits = self._ranker.clicks.forward(query, candidates.items, query.crosses(candidates.items))
        chances = logits.double().sigmoid().numpy()
        return candidates.rescored(chances, chances).checked()


@dataclass(frozen=True)
class Stages:
    recall: RecallStage
    prerank: PreRankStage
    rank: RankStage

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        return cls(RecallStage(bundle), PreRankStage(bundle), RankStage(bundle))
