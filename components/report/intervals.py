"""95% intervals."""

from math import sqrt

import numpy as np

from recfunnel.components.arrays import Bools, Floats
from recfunnel.components.report.figures import Estimate

_Z = 1.96
_MIN_NONZERO = 10


def mean_of(values: Floats) -> Estimate | None:
    """None where so few differ from zero that their spread says nothing."""
    if np.count_nonzero(values) < _MIN_NONZERO:
        return None
    return _around(values.mean().item(), _Z * values.std(ddof=1).item() / sqrt(len(values)))


def rate_of(outcomes: Bools) -> Estimate:
    """Wilson's interval."""
    count, rate = len(outcomes), outcomes.mean()
    middle = (rate * count + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * sqrt(count * rate * (1 - rate) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(value=rate, low=middle - margin, high=middle + margin)


def ratio_of(scores: Floats, reference: Floats, replaced: float) -> Estimate:
    """Of the totals of two sets of lists for the same users, which differ in the share `replaced` of their items.

    By luck, no replaced item may be one that was clicked. So the spread also counts the users whom that share
    should have cost a typical score, up to one.
    """
    total, found = reference.sum().item(), reference[reference > 0]
    ratio = scores.sum().item() / total
    unseen = min(replaced * len(found), 1) * np.square(found).mean()
    return _around(ratio, _Z * sqrt(np.square(scores - ratio * reference).sum() + unseen) / total)


def _around(value: float, margin: float) -> Estimate:
    return Estimate(value=value, low=value - margin, high=value + margin)
