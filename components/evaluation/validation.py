"""The scores by which training chooses epochs, blends and mining rounds. Higher is better."""

import numpy as np
import torch

from recfunnel.components.arrays import Floats
from recfunnel.components.candidates import share_found
from recfunnel.components.config import Config
from recfunnel.components.evaluation.holdout import HeldOutLists, HeldOutSlates
from recfunnel.components.evaluation.metrics import log_loss
from recfunnel.components.evaluation.results import LIST_LENGTH
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.calibration import fit_platt, fit_shift
from recfunnel.components.rank.clicks import ClickModel
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.rank.teacher import Teacher
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.retriever import Retriever

_DEPTH = 100
_RECALL_SHARES = np.linspace(0, 1, 11)
_CLEARLY_WORSE = 0.04


def recall_quality(model: FactorizationMachine, held: HeldOutLists, config: Config) -> float:
    retriever = Retriever.build(model, held.snapshot, config.recall.exact_up_to)
    return held.quality([retriever.search(query, _DEPTH, config.serving.exclude).items for query in held.queries])


class RankerCheck:
    """Judges a ranker by how it orders the top of recall's candidates."""

    def __init__(self, recaller: Recaller, held: HeldOutLists) -> None:
        self._held = held
        self._lists = [(query, recaller.retrieve(query, _DEPTH)) for query in held.queries]

    def teacher_quality(self, teacher: Teacher) -> float:
        scores = [teacher.forward(query, found.items, query.crosses(found.items)) for query, found in self._lists]
        return float(self._quality_by_user([part.numpy() for part in scores]).mean())

    def choose_blend(self, ranker: Ranker) -> dict[str, float]:
        """Set the ranker's share of the recall score."""
        opinions, qualities = [ranker.opinions(query, found) for query, found in self._lists], []
        for share in _RECALL_SHARES:
            ranker.recall_share.fill_(share)
            qualities.append(self._quality_by_user([ranker.blend(part) for part in opinions]))
        best = best_blend(np.array(qualities))
        ranker.recall_share.fill_(_RECALL_SHARES[best])
        return {"recall_share": _RECALL_SHARES[best], "validation": qualities[best].mean()}

    def _quality_by_user(self, scores: list[Floats]) -> Floats:
        rescored = [found.rescored(part) for (_, found), part in zip(self._lists, scores, strict=True)]
        return self._held.quality_by_user([found.best(_DEPTH).items for found in rescored])


def best_blend(qualities: Floats) -> int:
    """The row of [rising recall shares, users] to choose.

    Mining rounds are kept by their score on these same users, which flatters recall, and a teacher that is blended
    away teaches the refit nothing. So recall gets over half only for a gain of more than its standard error.
    """
    peak, even = smoothed_peak(qualities.mean(axis=1)), len(qualities) // 2
    gains = qualities[peak] - qualities[even]
    return peak if gains.mean() > gains.std() / np.sqrt(len(gains)) else min(peak, even)


def smoothed_peak(qualities: Floats) -> int:
    """Where noisy, evenly spaced qualities peak, by a parabola through them.

    A parabola cannot follow a cliff, so those that are clearly worse than the best are ruled out.
    """
    places = np.arange(len(qualities))
    smoothed = np.polyval(np.polyfit(places, qualities, deg=2), places)
    return int(np.where(qualities >= (1 - _CLEARLY_WORSE) * qualities.max(), smoothed, -np.inf).argmax())


class StudentCheck:
    """Judges a student by the share of the ranker's top that it keeps, at half the real cut to tell more apart."""

    def __init__(self, recaller: Recaller, ranker: Ranker, held: HeldOutLists) -> None:
        self._snapshot, self._count = held.snapshot, (recaller.config.serving.prerank_candidates + 1) // 2
        found = [(query, recaller.retrieve(query)) for query in held.few_queries]
        self._lists = [(query, part, ranker.score(query, part).best(LIST_LENGTH).items) for query, part in found]

    def quality(self, student: Student) -> float:
        vectors = catalog_vectors(student, self._snapshot)
        shares = [
            share_found(wanted, student.score(query, found, vectors).shortlist(self._count).items)
            for query, found, wanted in self._lists
        ]
        return float(np.mean(shares))


def click_quality(model: ClickModel, held: HeldOutSlates) -> float:
    """Minus the log loss once calibrated, since a shift that calibration mends is no fault."""
    logits = _click_logits(model, held)
    scale, shift = fit_platt(logits, held.clicked)
    return -log_loss(logits * scale + shift, held.clicked)


def calibrate(model: ClickModel, held: HeldOutSlates) -> None:
    fitted = fit_platt(_click_logits(model, held)[held.calibrating], held.clicked[held.calibrating])
    model.calibration.copy_(torch.from_numpy(fitted))


def recentre(model: ClickModel, held: HeldOutSlates) -> None:
    """For a model that has seen the slice, which can still tell it its shift, though not its scale."""
    model.calibration[1] = fit_shift(_click_logits(model, held) * model.calibration[0].item(), held.clicked)


@torch.inference_mode()
def _click_logits(model: ClickModel, held: HeldOutSlates) -> Floats:
    return held.scores(lambda query, items: model.logits(query, items, query.crosses(items)).numpy())
