"""Platt scaling: a scale and a shift that turn logits into honest chances."""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from recfunnel.components.arrays import Bools, Floats

_NO_CHANGE = np.array([1.0, 0.0])
_PRIOR_STRENGTH = np.array([100.0, 5.0])


def fit_platt(logits: Floats, clicked: Bools) -> Floats:
    """The most likely `[scale, shift]`, held lightly to no change so that a few rows cannot upset them."""
    inputs = np.column_stack([logits, np.ones(len(logits))])

    def loss_and_slope(fitted: Floats) -> tuple[float, Floats]:
        scaled, pull = inputs @ fitted, _PRIOR_STRENGTH * (fitted - _NO_CHANGE)
        loss = (np.logaddexp(0, scaled) - clicked * scaled).sum() + pull @ (fitted - _NO_CHANGE) / 2
        return loss, inputs.T @ (expit(scaled) - clicked) + pull

    best: Floats = minimize(loss_and_slope, _NO_CHANGE, jac=True, method="L-BFGS-B", bounds=[(0.1, 10), (None, None)]).x
    return best


def fit_shift(logits: Floats, clicked: Bools) -> float:
    """What to add to `logits` so that they predict as many clicks as there were."""
    target = np.clip(clicked.mean(), 0.5 / len(clicked), 1 - 0.5 / len(clicked))
    return float(brentq(lambda shift: expit(logits + shift).mean() - target, -100, 100))
