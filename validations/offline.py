"""The offline gate. Logged clicks favour the model that served them, so it asks only "not clearly worse"."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from typing import Self

import numpy as np

from recfunnel.components.arrays import Floats
from recfunnel.components.config.gates import GateSettings
from recfunnel.components.durations import DAY
from recfunnel.components.evaluation.results import LIST_LENGTH, Evaluation, UserScores
from recfunnel.validations.findings import Finding

_RESAMPLES = 1000
_QUANTILES = (0.005, 0.995)
_MIN_USERS = 30
_LIKE_SLICES = 1.5
_BROKEN = 0.5  # A loss that no bias of the log explains.
# A slice is large enough to tell a model from chance once its error margins are this narrow.
_LIST_MARGIN = 0.15
_AUC_MARGIN = 0.04
_MIN_AUC = 0.515  # Epochs are chosen on the slice, which lifts even a blind model a little.


@dataclass(frozen=True)
class Change:
    """From one mean score to another, as a share of the first, with a 99% bootstrap interval over users."""

    users: int
    change: float
    low: float
    high: float
    metric: str

    @classmethod
    def between(
        cls, reference: Sequence[float] | Floats, scores: Sequence[float] | Floats, metric: str = f"ndcg@{LIST_LENGTH}"
    ) -> Self | None:
        """None for too few users."""
        if (users := len(scores)) < _MIN_USERS:
            return None
        gains = np.subtract(scores, reference) / (np.mean(reference) or np.mean(scores) or 1)
        means = gains[np.random.default_rng(0).integers(users, size=(_RESAMPLES, users))].mean(axis=1)
        low, high = np.quantile(means, _QUANTILES).tolist()
        return cls(users, float(gains.mean()), low, high, metric)

    def is_clearly_worse(self, tolerance: float) -> bool:
        return self.high < 0 and self.change < -tolerance

    def figures(self) -> dict[str, float]:
        return {"users": self.users, "change": self.change, "low": self.low, "high": self.high}

    def __str__(self) -> str:
        return f"{self.metric} {self.change:+.1%}, from {self.low:+.1%} to {self.high:+.1%}, for {self.users:,} users"


@dataclass(frozen=True)
class Rival:
    """The champion. `precedent` is the latest evaluation of its recipe on a slice like the candidate's."""

    evaluation: Evaluation
    precedent: Evaluation | None = None
    on_newer_events: Change | None = None
    same_recipe: bool = False


def judge(candidate: Evaluation, rival: Rival | None, settings: GateSettings) -> list[Finding]:
    """A check that the slice is too small for is left out. The comparison with the champion comes last."""
    findings = [
        _lists_beat_chance(candidate.by_user),
        _slates_beat_chance(candidate, rival.precedent if rival else None),
        _keeps_up_with_popularity(candidate, rival, settings.offline_tolerance),
        _prerank_keeps_enough(candidate.kept["pre-rank"], settings.min_prerank_kept),
        _keeps_up_with_champion(candidate, rival, settings) if rival else None,
    ]
    return [finding for finding in findings if finding]


def have_like_slices(one: Evaluation, other: Evaluation) -> bool:
    """A short slice, such as a warm start's, gives other scores than a long one."""
    return max(one.share, other.share) <= _LIKE_SLICES * min(one.share, other.share)


def _lists_beat_chance(scores: UserScores) -> Finding | None:
    gain = Change.between(scores.chance, scores.funnel)
    if gain is None or (gain.low <= 0 and (gain.high - gain.low > 2 * _LIST_MARGIN or not any(scores.funnel))):
        return None
    says = f"its lists are {'' if gain.low > 0 else 'no '}better than random ones ({gain})"
    return Finding(name="chance", passed=gain.low > 0, says=says, figures=gain.figures())


def _slates_beat_chance(evaluation: Evaluation, precedent: Evaluation | None) -> Finding | None:
    """Scrambled labels leave lists that look sound, as they still learn what was shown. They show here."""
    if not (measured := _auc(evaluation)):
        return None
    (auc, margin), before = measured, _auc(precedent) if precedent else None
    passed = auc > max(0.5 + margin, _MIN_AUC)
    has_fallen = before and before[0] - auc > hypot(margin, before[1])
    if not (passed or has_fallen or margin <= _AUC_MARGIN):
        return None
    says = f"it tells clicks from skips {'' if passed else 'no '}better than chance (auc {auc:.3f} ± {margin:.3f})"
    hint = "" if passed else ", as if the labels were scrambled"
    return Finding(name="labels", passed=passed, says=says + hint, figures={"auc": auc, "margin": margin})


def _auc(evaluation: Evaluation) -> tuple[float, float] | None:
    """The ranker's, and twice the standard error that it would have by chance."""
    auc, (clicks, skips) = evaluation.slates.get("ranker", {}).get("auc"), evaluation.outcomes
    return None if auc is None else (auc, 2 * sqrt((clicks + skips + 1) / (12 * clicks * skips)))


def _keeps_up_with_popularity(candidate: Evaluation, rival: Rival | None, tolerance: float) -> Finding | None:
    """Where no model has yet matched popularity, as on a thin log, only a broken one fails."""
    if rival is None or sum(rival.evaluation.by_user.funnel) <= sum(rival.evaluation.by_user.popularity):
        tolerance = max(tolerance, _BROKEN)
    gain = Change.between(candidate.by_user.popularity, candidate.by_user.funnel)
    return _comparison("popularity", "recent popularity", gain, tolerance) if gain else None


def _prerank_keeps_enough(kept: float, least: float) -> Finding:
    says = f"pre-rank keeps {kept:.0%} of the ranker's top, and gates.min_prerank_kept is {least:g}"
    return Finding(name="prerank", passed=kept >= least, says=says, figures={"kept": kept})


def _keeps_up_with_champion(candidate: Evaluation, rival: Rival, settings: GateSettings) -> Finding:
    tolerance = settings.offline_tolerance
    if rival.same_recipe and candidate.end - rival.evaluation.end > settings.stale_days * DAY:
        # Lists that went out by batch bias the log unseen. That must not keep a stale champion in place.
        tolerance = max(tolerance, _BROKEN)
    stored = _against_stored(candidate.by_user, rival.precedent.by_user) if rival.precedent else None
    if newer := rival.on_newer_events:
        # A champion that was trained on part of the slice has a head start, which must not keep it in place.
        # Stored results have none: each is from before its model's refit.
        excused = rival.evaluation.end > candidate.cut and stored and stored.change >= -tolerance
        if not (excused and newer.is_clearly_worse(tolerance)):
            return _comparison("champion", "the champion on newer events", newer, tolerance)
    if stored:
        return _comparison("champion", "the champion's recipe on held-out events", stored, tolerance)
    return Finding(name="champion", passed=True, says="too few users are alike to compare it with the champion")


def _against_stored(candidate: UserScores, champion: UserScores) -> Change | None:
    _, ours, theirs = np.intersect1d(candidate.users, champion.users, return_indices=True)
    return Change.between(np.take(champion.funnel, theirs), np.take(candidate.funnel, ours))


def _comparison(name: str, rival: str, gain: Change, tolerance: float) -> Finding:
    passed = not gain.is_clearly_worse(tolerance)
    if gain.high < 0:
        standing = "tolerably worse" if passed else "clearly worse"
    else:
        standing = "better" if gain.low > 0 else "not clearly worse"
    return Finding(name=name, passed=passed, says=f"it is {standing} than {rival} ({gain})", figures=gain.figures())
