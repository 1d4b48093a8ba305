"""All that the models learn from in one phase of training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Ints, chunks
from recfunnel.components.config import Config
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.sampling.negatives import Popularity
from recfunnel.components.sampling.positives import Positives
from recfunnel.components.sampling.slates import Slates, above_a_click

_MIN_STEPS = 100


@dataclass(frozen=True)
class Samples:
    timeline: Timeline
    positives: Positives
    popularity: Popularity
    slates: Slates

    @classmethod
    def draw(cls, timeline: Timeline, config: Config, requests: Ints | None = None) -> Self:
        """From the given requests, or from all."""
        outcomes, settings = timeline.outcomes, config.sampling
        rows = np.arange(len(outcomes.items)) if requests is None else timeline.outcomes_of(requests)
        # A click that was left at once was an accident: it is neither a positive nor a skip.
        rows = rows[~(outcomes.clicked[rows] & (outcomes.dwells[rows] < settings.min_dwell_ms))]
        positives = Positives.of(outcomes, rows[outcomes.dislikes[rows] != 1])
        rows = rows[outcomes.judged[rows] & timeline.snapshot.schema.has_impressions]
        if settings.skips == "above_click":
            rows = above_a_click(outcomes, rows)
        return cls(
            timeline, positives, Popularity.of(timeline, settings.popularity_exponent), Slates.of(outcomes, rows)
        )

    def save(self, folder: Path) -> None:
        self.positives.save(folder / "positives")
        self.popularity.save(folder / "popularity")
        self.slates.save(folder / "slates")

    @classmethod
    def load(cls, folder: Path, timeline: Timeline) -> Self:
        return cls(
            timeline,
            Positives.load(folder / "positives"),
            Popularity.load(folder / "popularity"),
            Slates.load(folder / "slates"),
        )


def shuffled_batches(samples: Ints, rng: Generator, largest: int, smallest: int = 16) -> list[Ints]:
    """Small logs get small batches, so that an epoch still has enough steps."""
    size = max(min(len(samples) // _MIN_STEPS, largest), smallest)
    return chunks(rng.permutation(samples), size)
