"""A simulated project of any size, with a twentieth as many items as events and a tenth as many users.

    python -m benchmarks.scale.logs FOLDER --events 2000000 [--seed 0]

Items belong to topics, which no column names: a category holds many. Each user likes two topics. They are shown
items of those and of others, the popular ones more often, and what is popular in a topic changes from week to
week. Every row is a request of its own, which is the dearest shape of log. The clicks of the day after it ends
go to `truth/`.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from recfunnel.components.durations import DAY, HOUR

_START, _DAYS = 1_750_000_000, 60
_TOPIC_SIZE, _TOPICS_PER_CATEGORY = 500, 10
_ASKED_USERS = 5000
_CONFIG = """\
[events]
path = "events.csv"
label = "clicked"
context = ["device"]

[users]
path = "users.csv"
categorical = ["country"]
numeric = ["age"]

[items]
path = "items.csv"
categorical = ["category", "brand"]
numeric = ["price"]
lists = ["tags"]
"""


def write_project(folder: Path, events: int, seed: int = 0) -> Path:
    """Returns the config's path."""
    rng, users, topics = np.random.default_rng(seed), events // 10, max(events // 20 // _TOPIC_SIZE, 1)
    tastes = _skewed(rng, topics, (users, 2), power=2)
    (folder / "truth").mkdir(parents=True, exist_ok=True)
    _items(rng, topics).write_csv(folder / "items.csv")
    _users(rng, tastes).write_csv(folder / "users.csv")

    activity = np.cumsum(rng.lognormal(0, 1.2, users))
    days = (_day(rng, day, events // _DAYS + (day < events % _DAYS), activity, tastes, topics) for day in range(_DAYS))
    with (folder / "events.csv").open("wb") as file:
        for day, rows in enumerate(days):
            rows.write_csv(file, include_header=not day)

    clicks = _day(rng, _DAYS, events // _DAYS, activity, tastes, topics).filter(clicked=1).select("user_id", "item_id")
    asked = clicks.select("user_id").unique(maintain_order=True).head(_ASKED_USERS)
    asked.write_csv(folder / "ask_users.csv")
    clicks.join(asked, on="user_id", maintain_order="left").write_csv(folder / "truth/top.csv")
    (folder / "recfunnel.toml").write_text(_CONFIG)
    return folder / "recfunnel.toml"


def add_an_hour(folder: Path) -> None:
    """Gives a refresh something new: the log's first hour comes again after its end."""
    hour = pl.scan_csv(folder / "events.csv").filter(pl.col("timestamp") < _START + HOUR)
    with (folder / "events.csv").open("ab") as file:
        hour.with_columns(pl.col("timestamp") + _DAYS * DAY).collect().write_csv(file, include_header=False)


def _day(rng: Generator, day: int, count: int, activity: np.ndarray, tastes: np.ndarray, topics: int) -> pl.DataFrame:
    users = activity.searchsorted(rng.random(count) * activity[-1])
    is_liked = rng.random(count) < 0.6
    topic = np.where(is_liked, tastes[users, (rng.random(count) < 0.3).astype(int)], _skewed(rng, topics, count, 2))
    # Of a topic's ten most popular items, one gives way each week.
    ranks = _skewed(rng, _TOPIC_SIZE, count, power=4)
    items = topic * _TOPIC_SIZE + np.where(ranks < 10, ranks + 10 * ((day // 7 + ranks) // 10), ranks)
    appeal = 0.7 + 0.6 * (items * 0.618 % 1)
    return pl.DataFrame(
        {
            "user_id": _named("u", users),
            "item_id": _named("i", items),
            "timestamp": _START + day * DAY + np.sort(rng.integers(DAY, size=count)),
            "clicked": (rng.random(count) < np.where(is_liked, 0.6, 0.1) * appeal).astype(np.int8),
            "device": pl.Series(["mobile", "desktop"]).gather(rng.integers(2, size=count)),
        }
    )


def _items(rng: Generator, topics: int) -> pl.DataFrame:
    items = np.arange(topics * _TOPIC_SIZE)
    topic = items // _TOPIC_SIZE
    tags = [_named("t", (topic * 7 + _skewed(rng, 40, len(items), power=3)) % 1000) for _ in range(3)]
    return pl.DataFrame(
        {
            "item_id": _named("i", items),
            "title": _named("Item ", items),
            "category": _named("c", topic // _TOPICS_PER_CATEGORY),
            "brand": _named("b", _skewed(rng, 5000, len(items), power=2)),
            "price": rng.lognormal(3, 1, len(items)).round(2),
            "tags": tags[0] + "|" + tags[1] + "|" + tags[2],
        }
    )


def _users(rng: Generator, tastes: np.ndarray) -> pl.DataFrame:
    count = len(tastes)
    countries = np.where(rng.random(count) < 0.3, tastes[:, 0] % 50, rng.integers(50, size=count))
    return pl.DataFrame(
        {
            "user_id": _named("u", np.arange(count)),
            "country": _named("n", countries),
            "age": rng.integers(18, 80, count),
        }
    )


def _skewed(rng: Generator, count: int, shape: int | tuple[int, int], power: float) -> np.ndarray:
    """Numbers below `count`. The higher the power, the more often the low ones come."""
    return (count * rng.random(shape) ** power).astype(np.int64)


def _named(prefix: str, numbers: np.ndarray) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    write_project(args.folder, args.events, args.seed)
