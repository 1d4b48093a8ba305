"""The lift in click rate, as an interval that may be read at every look, and the test of the split."""

from dataclasses import dataclass
from math import lgamma, log, sqrt
from typing import Self

import numpy as np

from recfunnel.components.arrays import Floats

_SPLIT_PRIOR = 500


@dataclass(frozen=True)
class Totals:
    """One arm, with an entry for each user. The `earlier` counts are from before the experiment."""

    clicks: Floats
    impressions: Floats
    earlier_clicks: Floats
    earlier_impressions: Floats

    def __len__(self) -> int:
        return len(self.clicks)

    def capped(self, cap: float) -> Floats:
        """[4, users]. No user weighs more than `cap` impressions, so that a bot cannot decide."""
        counts = np.array([self.clicks, self.impressions, self.earlier_clicks, self.earlier_impressions], float)
        for pair in (counts[:2], counts[2:]):
            heavy = np.flatnonzero(pair[1] > cap)
            pair[:, heavy] *= cap / pair[1, heavy]
        return counts


@dataclass(frozen=True)
class Lift:
    """The challenger's click rate over the champion's, on a log scale."""

    log_ratio: float
    variance: float

    @classmethod
    def estimate(cls, champion: Totals, challenger: Totals, cap: float) -> Self:
        """The delta method by user, less the noise that their earlier click rate explains (CUPED).

        With a user's clicks c and impressions n, the arm's log rate moves by L = c/mean(c) - n/mean(n), and the
        covariate is X = c' - R'n', from before. Both are linear, so each arm's four moments say everything.
        Each arm needs two users and a click.
        """
        a, b = arms = _Moments.of(champion.capped(cap)), _Moments.of(challenger.capped(cap))
        *_, earlier_clicks, earlier_impressions = a.users * a.mean + b.users * b.mean
        x = np.array([0, 0, 1, -earlier_clicks / (earlier_impressions or 1)])
        spread = sum(arm.users * x @ arm.covariance @ x for arm in arms)
        theta = sum(arm.users * arm.linear @ arm.covariance @ x for arm in arms) / spread if spread > 1e-9 else 0
        variance = sum(arm.variance_of_mean(arm.linear - theta * x) for arm in arms)
        return cls(float(log(b.rate / a.rate) - theta * x @ (b.mean - a.mean)), max(variance, 1e-12))

    def sequence(self, alpha: float, tau: float) -> tuple[float, float]:
        """A normal-mixture confidence sequence, which is tightest for a true lift of about `tau`."""
        v = self.variance
        reach = sqrt(v * (1 + v / tau**2) * log((1 + tau**2 / v) / alpha**2))
        return self.log_ratio - reach, self.log_ratio + reach


@dataclass(frozen=True)
class _Moments:
    users: int
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, counts: Floats) -> Self:
        users, mean = counts.shape[1], counts.mean(axis=1)
        return cls(users, mean, (counts @ counts.T - users * np.outer(mean, mean)) / (users - 1))

    @property
    def rate(self) -> float:
        return float(self.mean[0] / self.mean[1])

    @property
    def linear(self) -> Floats:
        return np.array([1 / self.mean[0], -1 / self.mean[1], 0, 0])

    def variance_of_mean(self, weights: Floats) -> float:
        return float(weights @ self.covariance @ weights / self.users)


def mismatch(a: int, b: int) -> float:
    """The log Bayes factor against an even split of `a` and `b`. It too may be read at every look."""
    return _log_beta(_SPLIT_PRIOR + a, _SPLIT_PRIOR + b) - _log_beta(_SPLIT_PRIOR, _SPLIT_PRIOR) + (a + b) * log(2)


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)
