"""The simulated shop as a site: it asks a service for each visitor's list, and reports what they click."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, POSITION, REQUEST, TIME, USER
from recfunnel.components.durations import DAY, HOUR
from recfunnel.components.simulator.incumbent import SLATE_SIZE
from recfunnel.components.simulator.shop import Shop

Post = Callable[[str, dict[str, Any]], dict[str, Any]]
"""Sends a body to a route of the service, and returns its answer."""

VERSION, CHANCE = "version", "chance"

_SECONDS_TO_CLICK = 5
_CALLERS = 3
_SHOWN = {
    REQUEST: pl.String,
    USER: pl.String,
    TIME: pl.Int64,
    "device": pl.String,
    VERSION: pl.Int64,
    ITEM: pl.String,
    POSITION: pl.Int64,
}


@dataclass(frozen=True)
class Traffic:
    """The same shop, rate and day bring the same visitors, whatever they are shown."""

    shop: Shop
    post: Post
    daily_visits: float

    def day(self, midnight: float) -> Iterator[pl.DataFrame]:
        """For each hour, a row for each item shown: by which VERSION, its true CHANCE there, and if it was CLICKED."""
        shoppers, rng = self.shop.world.shoppers, np.random.default_rng([self.shop.seed, int(midnight)])
        visitors, times, devices = shoppers.visits(midnight, self.daily_visits, rng)
        visits = pl.DataFrame({USER: shoppers.table[USER].gather(visitors), TIME: times, "device": devices})
        with ThreadPoolExecutor(_CALLERS) as callers:
            for hour in range(int(midnight), int(midnight) + DAY, HOUR):
                self._send_arrivals(hour)
                due = visits.filter(pl.col(TIME).is_between(hour, hour + HOUR, closed="left"))
                rows = [row for slate in callers.map(self._visit, due.rows()) for row in slate]
                yield self._click(pl.DataFrame(rows, _SHOWN, orient="row"), rng)

    def _send_arrivals(self, hour: float) -> None:
        for side, arrived in (("items", self.shop.world.launched), ("users", self.shop.world.joined)):
            if rows := arrived(max(hour - HOUR, self.shop.end), hour).to_dicts():
                self.post(f"/{side}", {side: rows})

    def _visit(self, visit: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        user_id, time, device = visit
        body = {"user_id": user_id, "n": SLATE_SIZE, "context": {"device": device}, "timestamp": time}
        answer = self.post("/recommend", body)
        slate = answer["request_id"], *visit, int(answer["model_version"])
        return [(*slate, item["item_id"], position) for position, item in enumerate(answer["items"], start=1)]

    def _click(self, shown: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        wanted = self.shop.click_probability(shown[USER], shown[ITEM], shown[TIME])
        chances = wanted * self.shop.look_probability(shown[POSITION], shown["device"])
        shown = shown.with_columns(pl.Series(CHANCE, chances), pl.Series(CLICKED, rng.random(len(shown)) < chances))
        clicks = shown.filter(CLICKED).select(
            REQUEST, USER, ITEM, pl.col(TIME) + _SECONDS_TO_CLICK, type=pl.lit("click")
        )
        for batch in clicks.iter_slices(1000):
            self.post("/events", {"events": batch.to_dicts()})
        return shown
