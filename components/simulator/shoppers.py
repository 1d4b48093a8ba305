"""Who visits the simulated shop, and what they would click."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recfunnel.components.columns import USER
from recfunnel.components.durations import DAY
from recfunnel.components.simulator.catalogue import BRANDS, CATEGORIES, TAGS, Catalogue

AGE_GROUPS = ("18-29", "30-44", "45-59", "60+")
COUNTRIES = ("DE", "FR", "GB", "NL", "SE")

SHARE_JOINING_LATER = 0.25
_PHASE_DAYS = 30
_PHASES = 12
_CLICK_CEILING = 0.85


@dataclass(frozen=True)
class Shoppers:
    """`table` is what the shop exports. The arrays, by user number, are what drives visits and clicks."""

    table: pl.DataFrame
    age_group: NDArray[np.int64]
    hobby: NDArray[np.int64]  # the category that lasts
    phases: NDArray[np.int64]  # [user, phase]: categories that come and go, one after another
    phase_offset: NDArray[np.float64]
    favourite_tag: NDArray[np.int64]
    budget: NDArray[np.float64]
    mobile_share: NDArray[np.float64]
    activity: NDArray[np.float64]
    joined: NDArray[np.float64]

    @classmethod
    def draw(cls, size: int, start: float, end: float, rng: np.random.Generator, before: int = 0) -> Self:
        """Some join between `start` and `end`. All do, if they follow `before` older ones."""
        age_group = rng.integers(len(AGE_GROUPS), size=size)
        budget = rng.lognormal(np.log(30), 0.6, size)
        is_new = rng.permutation(size) < (size if before else size * SHARE_JOINING_LATER - 1)
        table = pl.DataFrame(
            {
                USER: [f"u{number + 1:04}" for number in range(before, before + size)],
                "age_group": np.take(AGE_GROUPS, age_group),
                "country": rng.choice(COUNTRIES, size),
                "average_order": (budget * rng.lognormal(0, 0.4, size)).round(2),
            }
        )
        return cls(
            table,
            age_group,
            hobby=rng.integers(len(CATEGORIES), size=size),
            phases=rng.integers(len(CATEGORIES), size=(size, _PHASES)),
            phase_offset=rng.random(size),
            favourite_tag=rng.integers(len(TAGS), size=size),
            budget=budget,
            mobile_share=rng.beta(1.2, 0.8, size),
            activity=rng.lognormal(0, 0.7, size),
            joined=np.where(is_new, rng.uniform(start, end, size), -np.inf),
        )

    def __len__(self) -> int:
        return self.table.height

    def visits(
        self, midnight: float, mean: float, rng: np.random.Generator
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.str_]]:
        """Who comes on one day, when and on what device, in time order."""
        activity = self.activity * (self.joined <= midnight)
        visitors = rng.choice(len(activity), rng.poisson(mean), p=activity / activity.sum())
        times = int(midnight) + np.sort(rng.beta(3, 2, len(visitors)) * DAY).astype(int)  # busiest in the afternoon
        return visitors, times, np.where(rng.random(len(visitors)) < self.mobile_share[visitors], "mobile", "desktop")

    def click_probability(
        self,
        users: NDArray[np.int64],
        items: NDArray[np.int64],
        at: NDArray[np.float64],
        catalogue: Catalogue,
    ) -> NDArray[np.float64]:
        """The chance that a user who looks at an item clicks it.

        Gates multiply and the product saturates, so that no dot product of a user and an item is exact.
        """
        price_fit = np.exp(-0.5 * (np.log(catalogue.price[items] / self.budget[users]) / 0.9) ** 2)
        has_tag = (catalogue.tags[items] == self.favourite_tag[users, None]).any(axis=-1)
        is_own_brand = catalogue.brand[items] * len(AGE_GROUPS) // len(BRANDS) == self.age_group[users]
        age = at - catalogue.launched[items]
        novelty = 1 + 0.7 * np.exp(-np.abs(age) / (7 * DAY))
        urge = (
            catalogue.appeal[items]
            * (0.04 + self._interest(users, catalogue.category[items], at))
            * (0.2 + 0.8 * price_fit)
            * np.where(has_tag, 1.4, 1)
            * np.where(is_own_brand, 2.8, 1)
            * novelty
        )
        return np.where(age >= 0, -_CLICK_CEILING * np.expm1(-urge), 0)

    def _interest(
        self, users: NDArray[np.int64], category: NDArray[np.int64], at: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The stronger of the hobby and the phase, which fades into the next over its last quarter."""
        phase, progress = np.divmod(at / (_PHASE_DAYS * DAY) + self.phase_offset[users], 1)
        current, following = (self.phases[users, (phase.astype(int) + step) % _PHASES] for step in (0, 1))
        fade = np.clip(4 * progress - 3, 0, 1)
        passing = (1 - fade) * (category == current) + fade * (category == following)
        interest: NDArray[np.float64] = np.maximum(category == self.hobby[users], 0.8 * passing)
        return interest
