"""What is timed, and what it is held against."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from benchmarks.interfaces.site import Site

REPEATS = 100
"""Of what takes milliseconds, with another question each time."""


@dataclass(frozen=True)
class Floor:
    """Work that no implementation could avoid. Floors add up."""

    name: str
    seconds: Callable[[Site], float]

    @classmethod
    def named(cls, name: str) -> Callable[[Callable[[Site], float]], Self]:
        """For a measurement that is taken once for each project."""

        def remembering(measure: Callable[[Site], float]) -> Self:
            known: dict[Path, float] = {}
            return cls(name, lambda site: known.get(site.original) or known.setdefault(site.original, measure(site)))

        return remembering

    def __add__(self, other: Floor) -> Floor:
        return Floor(f"{self.name} + {other.name}", lambda site: self.seconds(site) + other.seconds(site))

    def __rmul__(self, count: int) -> Floor:
        return Floor(f"{count} × ({self.name})", lambda site: count * self.seconds(site))  # noqa: RUF001


@dataclass(frozen=True)
class Case:
    """The name begins with that of the interface. `seconds` is None where the project does not allow the case."""

    name: str
    seconds: Callable[[Site], float | None]
    floor: Floor
    sized: bool = True
    """False if the size of the project cannot matter."""

    @property
    def interface(self) -> str:
        return self.name.split()[0].rstrip(",")


def timed(work: Callable[..., object], *arguments: object, **keywords: object) -> float:
    began = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - began


def median_time[T](work: Callable[[T], object], inputs: Iterable[T]) -> float:
    return statistics.median(timed(work, each) for each in inputs)
