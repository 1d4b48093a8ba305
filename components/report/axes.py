"""From values to places in a plot."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Self


@dataclass(frozen=True)
class Axis:
    """Its first and last ticks lie at the pixels `start` and `end`."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float, steps: int = 4, least_step: float = 0) -> Self:
        """With round ticks, in about `steps` steps. It does not blow up a tiny range, which would be noise."""
        low, *_, high = sorted([*values] * 2)
        rough = max(high - low, abs(high) / 50, 1e-9) / steps
        unit = 10.0 ** floor(log10(rough))
        step = max(next(unit * times for times in (1, 2, 5, 10, 20) if unit * times >= rough), least_step)
        first = floor(low / step)
        return cls([place * step for place in range(first, max(ceil(high / step), first + 1) + 1)], start, end)

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)
