"""Every item and shopper that the simulated shop will ever have."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from recfunnel.components.durations import DAY
from recfunnel.components.features.vocabulary import Vocabulary
from recfunnel.components.simulator.catalogue import SHARE_LAUNCHED_LATER, Catalogue
from recfunnel.components.simulator.shoppers import SHARE_JOINING_LATER, Shoppers

FUTURE_DAYS = 360


@dataclass(frozen=True)
class World:
    catalogue: Catalogue
    shoppers: Shoppers

    @classmethod
    def after(cls, items: Catalogue, users: Shoppers, start: float, end: float, rng: np.random.Generator) -> Self:
        """For `FUTURE_DAYS`, both go on arriving as fast as they did from `start` to `end`."""
        last = end + FUTURE_DAYS * DAY
        spans = (last - end) / (end - start)
        new_items = Catalogue.draw(int(len(items) * SHARE_LAUNCHED_LATER * spans) + 1, end, last, rng, len(items))
        new_users = Shoppers.draw(int(len(users) * SHARE_JOINING_LATER * spans) + 1, end, last, rng, len(users))
        return cls(_joined(items, new_items), _joined(users, new_users))

    def click_probability(self, user_ids: Iterable[str], item_ids: Iterable[str], at: ArrayLike) -> NDArray[np.float64]:
        users, items = _rows(self._user_ids, user_ids), _rows(self._item_ids, item_ids)
        return self.shoppers.click_probability(users, items, np.asarray(at, np.float64), self.catalogue)

    def launched(self, since: float, until: float) -> pl.DataFrame:
        return self.catalogue.table.filter((self.catalogue.launched > since) & (self.catalogue.launched <= until))

    def joined(self, since: float, until: float) -> pl.DataFrame:
        return self.shoppers.table.filter((self.shoppers.joined > since) & (self.shoppers.joined <= until))

    @cached_property
    def _user_ids(self) -> Vocabulary:
        return Vocabulary(self.shoppers.table.to_series().to_list())

    @cached_property
    def _item_ids(self) -> Vocabulary:
        return Vocabulary(self.catalogue.table.to_series().to_list())


def _joined[Rows: (Catalogue, Shoppers)](old: Rows, new: Rows) -> Rows:
    def join(first: Any, second: Any) -> Any:
        return pl.concat([first, second]) if isinstance(first, pl.DataFrame) else np.concatenate([first, second])

    return type(old)(*map(join, vars(old).values(), vars(new).values(), strict=True))


def _rows(known: Vocabulary, ids: Iterable[str]) -> NDArray[np.int64]:
    numbers = known.numbers(ids).astype(np.int64)
    if not numbers.all():
        raise KeyError("The simulated shop has no such id.")
    return numbers - 1
