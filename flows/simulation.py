"""Days in the life of a simulated shop, lived against the project's service, with the gate on the same fast clock."""

import time
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import httpx
import polars as pl
from pydantic import TypeAdapter

from recfunnel.components.columns import CLICKED, REQUEST
from recfunnel.components.durations import DAY, HOUR
from recfunnel.components.errors import UserError
from recfunnel.components.simulator import Shop
from recfunnel.components.simulator.traffic import CHANCE, VERSION, Traffic
from recfunnel.components.simulator.world import FUTURE_DAYS
from recfunnel.flows.gates import live, promotion
from recfunnel.flows.gates.decisions import Decision
from recfunnel.flows.project import replace_text
from recfunnel.flows.registry import Registry
from recfunnel.serving.lineup import Lineup
from recfunnel.validations.live.rules import Interval

_HOURS_BETWEEN_LOOKS = 8
_FOLLOW_SECONDS = 60
_LINEUP = TypeAdapter(Lineup)


@dataclass(frozen=True)
class Served:
    """`true_click_rate` is what `click_rate` would be with no luck in it, which only a simulation knows."""

    visits: int
    click_rate: float
    true_click_rate: float


@dataclass(frozen=True)
class SimulatedDay:
    """`lift` is the challenger's, as of the last look, while an experiment runs and has enough traffic."""

    date: date
    versions: dict[int, Served]
    decisions: list[Decision]
    lift: Interval | None


class Simulation:
    """It goes on from the day after the last that the project has lived, or from the end of the shop's log."""

    def __init__(self, registry: Registry, service: httpx.Client, daily_visits: float | None = None) -> None:
        self._registry, self._service = registry, service
        self._shop = Shop.of_project(registry.project.root)
        self._traffic = Traffic(self._shop, self._ask, daily_visits or self._shop.daily_visits)

    def day(self) -> SimulatedDay:
        with self._registry.project.local_lock("simulation"):
            self._await_lineup()
            midnight, hours, decisions = self._take_a_day(), [], []
            for hour, shown in enumerate(self._traffic.day(midnight), start=1):
                hours.append(shown)
                if hour % _HOURS_BETWEEN_LOOKS == 0:
                    decisions += promotion.look(self._registry, midnight + hour * HOUR)
                    self._await_lineup()
        totals = pl.concat(hours).group_by(VERSION).agg(pl.col(REQUEST).n_unique(), pl.mean(CLICKED, CHANCE))
        versions = {version: Served(*figures) for version, *figures in totals.sort(VERSION).iter_rows()}
        return SimulatedDay(datetime.fromtimestamp(midnight, UTC).date(), versions, decisions, self._lift())

    def _lift(self) -> Interval | None:
        experiment = (lineup := self._registry.lineup()) and lineup.experiment
        latest = live.latest_look(self._registry, experiment.challenger, experiment.salt) if experiment else None
        return latest.look.interval if latest else None

    def _take_a_day(self) -> float:
        """Counted before it is lived, so that an interrupted day is never sent twice."""
        counter = self._registry.project.folder("simulation") / "days"
        lived = int(counter.read_text()) if counter.exists() else 0
        if lived >= FUTURE_DAYS:
            raise UserError(f"The simulated shop has lived all its {FUTURE_DAYS} days. `recfunnel demo` starts anew.")
        replace_text(counter, str(lived + 1))
        return self._shop.end + lived * DAY

    def _await_lineup(self) -> None:
        """The seconds that the service takes to follow the registry would be hours on this clock."""
        deadline = time.monotonic() + _FOLLOW_SECONDS
        while _LINEUP.validate_python(self._ask("/lineup")) != self._registry.lineup():
            if time.monotonic() > deadline:
                raise UserError(f"The service at {self._service.base_url} does not serve this project's versions.")
            time.sleep(0.05)

    def _ask(self, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            response = self._service.request("GET" if body is None else "POST", route, json=body)
            return dict(response.raise_for_status().json())
        except httpx.HTTPStatusError as error:
            raise UserError(
                f"The service answered {route} with {response.status_code}: {response.text[:200]}"
            ) from error
        except (httpx.HTTPError, ValueError) as error:
            raise UserError(f"Cannot use the service at {self._service.base_url}: {error}") from error
