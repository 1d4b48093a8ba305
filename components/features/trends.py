"""How each item was doing, as of the start of each period of the log.

Periods and half-lives are counted in events. So they suit a log of minutes or of years, and a snapshot does
not fade while it is served.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel

from recfunnel.components.arrays import Bools, Floats, Ints

TRENDS = ("clicks_fast", "clicks_medium", "clicks_slow", "shown_medium", "shown_slow", "click_rate")

_HALF_LIFE_SHARES = (0.015, 0.08, 0.5)
_LOG_SCALE = 0.5
_PRIOR_IMPRESSIONS = 10
_MAX_CELLS = 4_000_000


class TrendClock(BaseModel, frozen=True):
    period: int
    half_lives: tuple[float, ...]

    @classmethod
    def fit(cls, events: int, items: int) -> Self:
        periods = np.clip(_MAX_CELLS // items, 16, 128)
        return cls(period=events // periods + 1, half_lives=tuple(events * np.array(_HALF_LIFE_SHARES)))

    def trends(self, items: Ints, clicked: Bools, item_count: int) -> Floats:
        """[periods + 1, items, TRENDS]: row p knows the events before period p, and the last knows all."""
        starts = range(0, len(items), self.period)
        table = np.zeros((len(starts) + 1, item_count, len(TRENDS)), np.float32)
        clicks, shown = np.zeros((2, len(self.half_lives), item_count))
        for period, start in enumerate(starts, start=1):
            new = slice(start, start + self.period)
            fade = 0.5 ** (len(items[new]) / np.array(self.half_lives))[:, None]
            clicks = clicks * fade + np.bincount(items[new], clicked[new], item_count)
            shown = shown * fade + np.bincount(items[new], minlength=item_count)
            table[period] = _from_counts(clicks, shown)
        return table

    def present(self, items: Ints, clicked: Bools, item_count: int) -> Floats:
        """The last row of `trends` alone, [1, items, TRENDS], in one pass over the events."""
        later = np.maximum(len(items) - (np.arange(len(items)) // self.period + 1) * self.period, 0)
        clicks, shown = np.zeros((2, len(self.half_lives), item_count))
        for row, half_life in enumerate(self.half_lives):
            weights = 0.5 ** (later / half_life)
            clicks[row], shown[row] = (np.bincount(items, each, item_count) for each in (weights * clicked, weights))
        return _from_counts(clicks, shown)[None].astype(np.float32)


def log_clicks(trends: Floats) -> Floats:
    """log(1 + recent clicks), from [..., TRENDS]."""
    return trends[..., TRENDS.index("clicks_medium")] / _LOG_SCALE


def _from_counts(clicks: Floats, shown: Floats) -> Floats:
    """[items, TRENDS], from faded counts that have a row for each half-life."""
    counts = np.log1p([*clicks, *shown[1:]]) * _LOG_SCALE
    return np.column_stack([*counts, _log_odds_ratio(clicks[-1], shown[-1])])


def _log_odds_ratio(clicks: Floats, shown: Floats) -> Floats:
    """Each item's odds of a click against those of all items, shrunk towards 0. It is 0 without skips."""
    rate = clicks.sum() / shown.sum()
    if not 0 < rate < 1:
        return np.zeros_like(clicks)
    skips = np.maximum(shown - clicks, 0)
    ratio: Floats = np.log1p(clicks / rate / _PRIOR_IMPRESSIONS) - np.log1p(skips / (1 - rate) / _PRIOR_IMPRESSIONS)
    return ratio
