"""How each item was doing, as of the start of each period of the log.

Periods and half-lives are counted in events. So they suit a log of minutes or of years, and a snapshot does
not fade while it is served.
"""

import math
from collections import deque
from collections.abc import Iterator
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

    def trends(self, items: Ints, clicked: Bools, rated: Bools, item_count: int) -> Floats:
        """[periods + 1, items, TRENDS]: row p knows the events before period p, and the last knows all."""
        table = np.zeros((math.ceil(len(items) / self.period) + 1, item_count, len(TRENDS)), np.float32)
        for period, counts in enumerate(self._counts(items, clicked, rated, item_count), start=1):
            table[period] = _from_counts(*counts)
        return table

    def present(self, items: Ints, clicked: Bools, rated: Bools, item_count: int) -> Floats:
        """The last row of `trends` alone, [1, items, TRENDS]."""
        [counts] = deque(self._counts(items, clicked, rated, item_count), maxlen=1)
        return _from_counts(*counts)[None].astype(np.float32)

    def _counts(self, items: Ints, clicked: Bools, rated: Bools, item_count: int) -> Iterator[tuple[Floats, ...]]:
        """After each period, the faded clicks and impressions: for each half-life, and then of the rated rows."""
        half_lives = np.array([*self.half_lives, self.half_lives[-1]])[:, None]
        counts = np.zeros((2, len(half_lives), item_count))
        for start in range(0, len(items), self.period):
            new = slice(start, start + self.period)
            counts *= 0.5 ** (len(items[new]) / half_lives)
            for faded, counted in zip(counts, (clicked[new], np.ones_like(clicked[new])), strict=True):
                faded[:-1] += np.bincount(items[new], counted, item_count)
                faded[-1] += np.bincount(items[new], counted & rated[new], item_count)
            yield tuple(counts)


def log_clicks(trends: Floats) -> Floats:
    """log(1 + recent clicks), from [..., TRENDS]."""
    return trends[..., TRENDS.index("clicks_medium")] / _LOG_SCALE


def _from_counts(clicks: Floats, shown: Floats) -> Floats:
    """[items, TRENDS]."""
    counts = np.log1p([*clicks[:-1], *shown[1:-1]]) * _LOG_SCALE
    return np.column_stack([*counts, _log_odds_ratio(clicks[-1], shown[-1])])


def _log_odds_ratio(clicks: Floats, shown: Floats) -> Floats:
    """Each item's odds of a click against those of all items, shrunk towards 0. It is 0 without skips."""
    if not 0 < clicks.sum() < shown.sum():
        return np.zeros_like(clicks)
    rate = clicks.sum() / shown.sum()
    skips = np.maximum(shown - clicks, 0)
    ratio: Floats = np.log1p(clicks / rate / _PRIOR_IMPRESSIONS) - np.log1p(skips / (1 - rate) / _PRIOR_IMPRESSIONS)
    return ratio
