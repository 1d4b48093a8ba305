"""The three stages. Each takes a batch of requests and passes arrays to the next."""

import torch

from recfunnel.components.arrays import Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.dots import dots
from recfunnel.components.recall.channels import gather


class RecallStage:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def retrieve(self, query: Query, count: int, exclude: Exclude) -> Candidates:
        bundle = self._bundle
        return gather(bundle.retriever, query, count, exclude, bundle.config.serving.repeat_candidates)

    def score(self, query: Query, items: Ints) -> Candidates:
        return self._bundle.retriever.score(query, items)


class PreRankStage:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    @torch.inference_mode()
    def score(self, query: Query, candidates: Candidates) -> Candidates:
        users = self._bundle.student.user_vectors(query).numpy()
        return candidates.rescored(dots(users, self._bundle.student_vectors, candidates.items))

    def cut(self, query: Query, candidates: Candidates, count: int) -> Candidates:
        return self.score(query, candidates).shortlist(count)


class RankStage:
    def __init__(self, bundle: Bundle) -> None:
        self._ranker = bundle.ranker

    def score(self, query: Query, candidates: Candidates) -> Candidates:
        """For choosing from the catalogue: relevance and the chance of a click together."""
        opinions = self._ranker.opinions(query, candidates.items)
        return candidates.rescored(self._ranker.blend(opinions, candidates.recall_scores))

    @torch.inference_mode()
    def score_slate(self, query: Query, candidates: Candidates) -> Candidates:
        """For items that will be shown anyway: the chance of a click, where the log has impressions."""
        if self._ranker.clicks is None:
            return self.score(query, candidates)
        logits = self._ranker.clicks.forward(query, candidates.items, query.crosses(candidates.items))
        return candidates.rescored(logits.double().sigmoid().numpy())
