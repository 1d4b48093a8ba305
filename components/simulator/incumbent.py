"""The recommender that the simulated shop ran before, and that wrote its log."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recfunnel.components.simulator.catalogue import Catalogue

SLATE_SIZE = 8

_DRAWS = 4 * SLATE_SIZE  # more than a slate, since repeats are struck out
_EXPLORING_SHARE = 0.15
_PERSONAL_SHARE = 0.5
_DAILY_DECAY = 0.9


class Incumbent:
    """Mixes best sellers, best sellers in the categories that the user last clicked, and random items."""

    def __init__(self, catalogue: Catalogue, users: int, rng: np.random.Generator) -> None:
        self._catalogue = catalogue
        self._rng = rng
        # The shop is older than its log, so it starts with a rough idea of what sells.
        self._sales = catalogue.appeal**2 * rng.lognormal(0, 0.8, len(catalogue))
        self._last_categories = np.full((users, 3), -1)
        self._clicked_pairs = np.empty(0, np.int64)

    def recommend(self, users: NDArray[np.int64], at: float) -> pl.DataFrame:
        """One slate for each visit, as `visit` (an index into `users`), `item` and `position`."""
        visit = np.repeat(np.arange(len(users)), _DRAWS)
        user = users[visit]
        on_sale = self._catalogue.launched <= at
        channel = self._rng.random(len(visit))
        item = self._draw(on_sale * self._sales, len(visit))

        exploring = channel < _EXPLORING_SHARE
        item[exploring] = self._draw(on_sale * 1.0, int(exploring.sum()))

        remembered = self._last_categories[user, self._rng.integers(3, size=len(visit))]
        for category in np.unique(self._catalogue.category[on_sale]):
            personal = (channel > 1 - _PERSONAL_SHARE) & (remembered == category)
            item[personal] = self._draw(
                (on_sale & (self._catalogue.category == category)) * self._sales, personal.sum()
            )

        return (
            pl.DataFrame({"visit": visit, "item": item})
            .filter(~np.isin(self._pairs(user, item), self._clicked_pairs))
            .unique(maintain_order=True)
            .with_columns(position=pl.col("item").cum_count().over("visit"))
            .filter(pl.col("position") <= SLATE_SIZE)
        )

    def learn(self, users: NDArray[np.int64], items: NDArray[np.int64]) -> None:
        """Take in a day's clicks."""
        self._sales = _DAILY_DECAY * self._sales + np.bincount(items, minlength=len(self._sales)) + 0.01
        self._clicked_pairs = np.append(self._clicked_pairs, self._pairs(users, items))
        for user, category in zip(users, self._catalogue.category[items], strict=True):
            newest, older, _ = self._last_categories[user]
            self._last_categories[user] = (category, newest, older) if newest >= 0 else category

    def _draw(self, weights: NDArray[np.floating], size: int) -> NDArray[np.int64]:
        return self._rng.choice(len(weights), size, p=weights / weights.sum())

    def _pairs(self, users: NDArray[np.int64], items: NDArray[np.int64]) -> NDArray[np.int64]:
        return users * len(self._catalogue) + items
