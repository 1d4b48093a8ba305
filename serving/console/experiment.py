"""The looks that the live gate has taken at an experiment, read back from MLflow."""

import json
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from recfunnel.components.durations import DAY, MINUTE
from recfunnel.components.experiment import Experiment
from recfunnel.serving.complaints import complain
from recfunnel.serving.desk import Busy
from recfunnel.serving.lineup import LOOK_TAG, NAME

if TYPE_CHECKING:
    from mlflow import MlflowClient

_MINUTES_A_DAY = DAY // MINUTE


@dataclass(frozen=True)
class Point:
    day: float
    lift: float
    low: float
    high: float


@dataclass(frozen=True)
class Course:
    """`look` is the latest, as the gate stored it. There are `points` once both arms have enough traffic."""

    champion: int
    challenger: int
    running: bool
    look: dict[str, Any] | None
    points: list[Point]


def read(uri: str, running: Experiment | None) -> Course | None:
    """Of the running experiment, or else of the last one."""
    try:
        return _read(_client(uri), running)
    except Exception as error:  # Each kind of store has its own, and their text may hold the address.
        complain("The console cannot read the registry", error)
        raise Busy("The registry cannot be read at the moment.") from error


@cache
def _client(uri: str) -> MlflowClient:
    from mlflow import MlflowClient

    return MlflowClient(uri, uri)


def _read(client: MlflowClient, running: Experiment | None) -> Course | None:
    looks = [
        (json.loads(version.tags[LOOK_TAG]), version)
        for version in client.search_model_versions(f"name = '{NAME}'")
        if LOOK_TAG in version.tags
    ]
    looks = [(stored, version) for stored, version in looks if not running or stored["salt"] == running.salt]
    if not looks:
        return Course(running.champion, running.challenger, True, None, []) if running else None
    stored, version = max(looks, key=lambda look: look[0]["at"])
    start = stored["at"] / 60 - stored["look"]["days"] * _MINUTES_A_DAY

    def by_minute(name: str) -> dict[int, float]:
        """A version may have been the challenger before. A step is a minute, so each look tells its own start."""
        history = sorted(
            client.get_metric_history(str(version.run_id), f"live/{name}"), key=lambda each: each.timestamp
        )
        return {each.step: each.value for each in history if abs(each.timestamp / 60_000 - each.step - start) <= 1}

    lift, low, high, champions = map(by_minute, ("lift", "low", "high", "champion"))
    minutes = sorted(lift.keys() & low.keys() & high.keys())
    points = [Point(minute / _MINUTES_A_DAY, lift[minute], low[minute], high[minute]) for minute in minutes]
    return Course(int(champions[max(champions)]), int(version.version), bool(running), stored["look"], points)
