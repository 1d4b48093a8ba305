"""The scores by which training chooses epochs, blends and mining rounds. Higher is better."""

import numpy as np
import torch

from recfunnel.components.arrays import Floats
from recfunnel.components.candidates import Candidates, share_found
from recfunnel.components.config import Config
from recfunnel.components.evaluation.holdout import HeldOutLists, HeldOutSlates
from recfunnel.components.evaluation.metrics import log_loss
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.dots import dots
from recfunnel.components.learning.towers import TwoTower, catalog_vectors
from recfunnel.components.rank.calibration import fit_platt
from recfunnel.components.rank.clicks import ClickTower
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.rank.teacher import Teacher
from recfunnel.components.recall.channels import gather
from recfunnel.components.recall.retriever import Retriever

_DEPTH = 100
_TOP = 20
_RECALL_SHARES = (0.0, 0.15, 0.3, 0.5, 0.7, 1.0)


def recall_quality(model: TwoTower, held: HeldOutLists, config: Config) -> float:
    snapshot = held.queries[0].snapshot
    retriever = Retriever.build(model, snapshot, exact_up_to=len(snapshot.items))
    return held.quality(
        [retriever.search(query, _DEPTH, config.serving.exclude).items for query in held.queries]
    )


def _candidates(retriever: Retriever, query: Query, count: int, config: Config) -> Candidates:
    return gather(retriever, query, count, config.serving.exclude, config.serving.repeat_candidates)


class RankerCheck:
    """Judges a ranker by how it orders the top of recall's candidates."""

    def __init__(self, retriever: Retriever, held: HeldOutLists, config: Config) -> None:
        self._held = held
        self._lists = [(query, _candidates(retriever, query, _DEPTH, config)) for query in held.queries]

    def teacher_quality(self, teacher: Teacher) -> float:
        return self._quality(
            [
                teacher.forward(query, found.items, query.crosses(found.items)).numpy()
                for query, found in self._lists
            ]
        )

    def choose_blend(self, ranker: Ranker) -> dict[str, float]:
        """Set the ranker's share of the recall score to the best of a few."""
        opinions = [
            (ranker.opinions(query, found.items), found.recall_scores) for query, found in self._lists
        ]
        qualities = {}
        for share in _RECALL_SHARES:
            ranker.recall_share.fill_(share)
            qualities[share] = self._quality([ranker.blend(*parts) for parts in opinions])
        best = max(qualities, key=qualities.__getitem__)
        ranker.recall_share.fill_(best)
        return {"recall_share": best, "validation": qualities[best]}

    def _quality(self, scores: list[Floats]) -> float:
        rescored = [found.rescored(part) for (_, found), part in zip(self._lists, scores, strict=True)]
        return self._held.quality([found.best(_DEPTH).items for found in rescored])


class StudentCheck:
    """Judges a student by the share of the ranker's top that it keeps, at half the real cut to tell more apart."""

    def __init__(self, retriever: Retriever, ranker: Ranker, held: HeldOutLists, config: Config) -> None:
        self._count = (config.serving.prerank_candidates + 1) // 2
        self._lists = []
        for query in held.few_queries:
            found = _candidates(retriever, query, config.serving.recall_candidates, config)
            scores = ranker.blend(ranker.opinions(query, found.items), found.recall_scores)
            self._lists.append((query, found, found.rescored(scores).best(_TOP).items))

    def quality(self, student: TwoTower) -> float:
        vectors = catalog_vectors(student, self._lists[0][0].snapshot)
        shares = []
        for query, found, wanted in self._lists:
            scored = found.rescored(dots(student.user_vectors(query).numpy(), vectors, found.items))
            shares.append(share_found(wanted, scored.shortlist(self._count).items))
        return float(np.mean(shares))


@torch.inference_mode()
def click_logits(tower: ClickTower, held: HeldOutSlates) -> Floats:
    return held.scores(lambda query, items: tower.logits(query, items, query.crosses(items)).numpy())


def click_quality(tower: ClickTower, held: HeldOutSlates) -> float:
    """Minus the log loss once calibrated, since a shift that calibration mends is no fault."""
    logits = click_logits(tower, held)
    scale, shift = fit_platt(logits, held.clicked)
    return -log_loss(logits * scale + shift, held.clicked)
