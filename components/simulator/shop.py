"""The simulated shop as a project: its files, its config and the truth behind them."""

import json
import tomllib
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from recfunnel.components import columns
from recfunnel.components.columns import CLICKED, ITEM, POSITION, REQUEST, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.durations import DAY
from recfunnel.components.errors import UserError
from recfunnel.components.simulator.catalogue import Catalogue
from recfunnel.components.simulator.incumbent import Incumbent
from recfunnel.components.simulator.shoppers import Shoppers
from recfunnel.components.simulator.world import World

_END = datetime(2025, 6, 1, tzinfo=UTC).timestamp()
_ARGUMENTS = "shop.json"
_CONFIG = """\
# A simulated shop. Paths are relative to this file.

[events]
path = "events.csv"       # one row for each item shown; CSV, TSV, JSON Lines or Parquet
user = "user_id"
item = "item_id"
time = "timestamp"        # epoch seconds or milliseconds, or date-time text
label = "clicked"         # leave out if the log holds only clicks or purchases
request = "request_id"    # the rows of one slate
position = "position"
context = ["device"]      # known at request time

[users]
path = "users.csv"
categorical = ["age_group", "country"]
numeric = ["average_order"]

[items]
path = "items.csv"        # columns not named here, such as title, are kept for display
categorical = ["category", "brand"]
numeric = ["price"]
lists = ["tags"]          # written a|b|c

[serving]
exclude = "clicked"       # or "shown"; or "none" for things bought again
"""


class Shop:
    """The same arguments give the same shop. Each age group has two brands that it prefers."""

    PLANTED_PAIR = ("age_group", "brand")

    def __init__(
        self, seed: int = 0, users: int = 2500, items: int = 800, days: int = 30, visits_per_user: float = 5
    ) -> None:
        first_seed, self._log_seed, self._future_seed = np.random.SeedSequence(seed).spawn(3)
        rng = np.random.default_rng(first_seed)
        self.seed, self.start, self.end = seed, _END - days * DAY, _END
        self.catalogue = Catalogue.draw(items, self.start, self.end, rng)
        self.shoppers = Shoppers.draw(users, self.start, self.end, rng)
        self.daily_visits = users * visits_per_user / days
        self._arguments = {
            "seed": seed,
            "users": users,
            "items": items,
            "days": days,
            "visits_per_user": visits_per_user,
        }

    @classmethod
    def of_project(cls, folder: Path) -> Self:
        """The shop that `write_project` put in `folder`."""
        try:
            return cls(**json.loads((folder / _ARGUMENTS).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(
                f"{folder} does not hold a simulated shop, and its traffic would spoil a real project. "
                "`recfunnel demo` makes one."
            ) from error

    @cached_property
    def world(self) -> World:
        """With the items and the shoppers that arrive after the log has ended."""
        return World.after(
            self.catalogue, self.shoppers, self.start, self.end, np.random.default_rng(self._future_seed)
        )

    def click_probability(self, user_ids: Iterable[str], item_ids: Iterable[str], at: ArrayLike) -> NDArray[np.float64]:
        """For each pair, the true chance of a click once the item is looked at. `at` is one time or many."""
        return self.world.click_probability(user_ids, item_ids, at)

    @staticmethod
    def look_probability(position: ArrayLike, device: ArrayLike) -> NDArray[np.float64]:
        """The chance that a place in a slate, counted from 1, is looked at. A small screen hides more."""
        return np.asarray(position, np.float64) ** np.where(np.asarray(device) == "mobile", -0.5, -0.25)

    def config(self) -> Config:
        return Config.model_validate(tomllib.loads(_CONFIG))

    def dataset(self) -> Dataset:
        events = self._log.cast({TIME: pl.Float64, POSITION: pl.Float64})
        return Dataset(events.rename({"device": columns.context("device")}), self.shoppers.table, self.catalogue.table)

    def write_project(self, folder: Path) -> Path:
        """Write the files and a config for them, and return the config's path."""
        folder.mkdir(parents=True, exist_ok=True)
        self._log.cast({CLICKED: pl.Int8}).write_csv(folder / "events.csv")
        self.shoppers.table.write_csv(folder / "users.csv")
        self.catalogue.table.with_columns(pl.col("tags").list.join("|")).write_csv(folder / "items.csv")
        (folder / _ARGUMENTS).write_text(json.dumps(self._arguments))
        config = folder / "recfunnel.toml"
        config.write_text(_CONFIG, encoding="utf-8")
        return config

    @cached_property
    def _log(self) -> pl.DataFrame:
        rng = np.random.default_rng(self._log_seed)
        incumbent = Incumbent(self.catalogue, len(self.shoppers), rng)
        log = pl.concat(self._run_day(day, incumbent, rng) for day in range(int(self.start), int(self.end), DAY))
        visit = (pl.col(POSITION) == 1).cum_sum().cast(pl.String)
        return log.select(("r" + visit.str.zfill(6)).alias(REQUEST), pl.all())

    def _run_day(self, midnight: int, incumbent: Incumbent, rng: np.random.Generator) -> pl.DataFrame:
        visitors, times, devices = self.shoppers.visits(midnight, self.daily_visits, rng)
        visit, item, position = (column.to_numpy() for column in incumbent.recommend(visitors, midnight))
        user, at, device = visitors[visit], times[visit], devices[visit]
        wanted = self.shoppers.click_probability(user, item, at.astype(float), self.catalogue)
        clicked = rng.random(len(visit)) < wanted * self.look_probability(position, device)
        incumbent.learn(user[clicked], item[clicked])
        return pl.DataFrame(
            {
                USER: self.shoppers.table[USER].gather(user),
                ITEM: self.catalogue.table[ITEM].gather(item),
                TIME: at,
                POSITION: position,
                CLICKED: clicked,
                "device": device,
            }
        )
