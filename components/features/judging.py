"""Which impressions the click model learns from and is checked on, where only some rows of a log are judged."""

import numpy as np
import polars as pl

from recfunnel.components.arrays import Bools
from recfunnel.components.columns import CLICKED
from recfunnel.components.data.dataset import JUDGED, RATED

_MIN_OF_EACH_OUTCOME = 1000
_MIN_CLICKS_TO_CHECK = 100


def judged(events: pl.DataFrame) -> Bools:
    return events[JUDGED].to_numpy() if JUDGED in events.columns else np.ones(len(events), np.bool_)


def rated(events: pl.DataFrame, has_impressions: bool) -> Bools:
    """The rows that count in an item's click rate. A model that was trained without one is not given one later."""
    if RATED not in events.columns:
        return np.ones(len(events), np.bool_)
    return (events[RATED] & has_impressions).to_numpy()


def is_a_trickle(events: pl.DataFrame) -> bool:
    """Whether the judged rows are both few and a minority: a model of them would only add noise to the others'."""
    clicked, counted = events[CLICKED].to_numpy(), judged(events)
    clicks, skips = (clicked & counted).sum(), (~clicked & counted).sum()
    return bool(min(clicks, skips) < _MIN_OF_EACH_OUTCOME and 2 * clicks < clicked.sum())


def can_check(events: pl.DataFrame, held: Bools, share: float) -> bool:
    """Whether the held-out slice has enough judged clicks, or at least half of its `share` of them."""
    clicks = events[CLICKED].to_numpy() & judged(events)
    return bool(clicks[held].sum() >= min(_MIN_CLICKS_TO_CHECK, share * clicks.sum() / 2))
