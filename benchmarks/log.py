"""The event log's speed on simulated traffic: `python -m benchmarks.log [--responses N] [--url URL]`.

The URL must be that of an empty database. The default is SQLite in a temporary folder.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import polars as pl

from benchmarks.common import print_table
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.durations import DAY, HOUR
from recfunnel.components.log.merging import merged
from recfunnel.components.log.records import Event, Response
from recfunnel.components.log.store import EventLog
from recfunnel.components.log.traffic import health, user_totals

USERS, ITEMS, SLATE, CLICK_RATE, BATCH = 100_000, 50_000, 20, 0.05, 100
SPAN, WINDOW = 14 * DAY, HOUR


class Stopwatch:
    def __init__(self, name: str) -> None:
        self.name, self.calls, self.wall, self.cpu = name, 0, 0.0, 0.0

    def time[T](self, call: Callable[[T], object], arguments: Iterable[T]) -> Stopwatch:
        for argument in arguments:
            wall, cpu = time.perf_counter(), time.process_time()
            call(argument)
            self.wall += time.perf_counter() - wall
            self.cpu += time.process_time() - cpu
            self.calls += 1
        return self

    def row(self) -> dict[str, str]:
        wall, cpu = (f"{1000 * seconds / self.calls:,.3f}" for seconds in (self.wall, self.cpu))
        return {"call": self.name, "mean ms": wall, "CPU ms": cpu}


def fill(log: EventLog, count: int) -> list[Stopwatch]:
    """Every click has a random event id, and half of them name their request."""
    rng, item_ids = random.Random(0), [f"item-{n}" for n in range(ITEMS)]
    answers, events = Stopwatch(f"add_responses, {BATCH} of {SLATE} items"), Stopwatch(f"add_events, {BATCH}")
    scores = [0.5] * SLATE
    for start in range(0, count, BATCH):
        batch = []
        for n in range(start, start + BATCH):
            user, shown = rng.randrange(USERS), rng.sample(item_ids, SLATE)
            arm = "challenger" if user % 2 else "champion"
            asked = (uuid.uuid4().hex, SPAN * n / count, f"user-{user}")
            batch.append(Response(*asked, "recommend", 1, arm, "salt", shown, scores, scores))
        clicks = [
            Event(
                r.user_id, rng.choice(r.item_ids), True, r.time + 5, uuid.uuid4().hex, rng.choice([r.request_id, None])
            )
            for r in rng.choices(batch, k=round(BATCH * SLATE * CLICK_RATE))
        ]
        answers.time(log.add_responses, [batch])
        events.time(log.add_events, [clicks])
    return [events, answers]


def look(log: EventLog) -> None:
    user_totals(log, WINDOW, 0, SPAN, "salt")
    health(log, "salt")


def read_for_training(log: EventLog) -> None:
    files = Dataset(pl.DataFrame({USER: ["user-0"], ITEM: ["item-0"], TIME: [0.0], CLICKED: [True]}))
    merged(files, log, Config.model_validate({"events": {"path": "events.csv"}}), log.clock(), None, None)


def measure(name: str, read: Callable[[EventLog], None], url: str) -> dict[str, str]:
    with EventLog(url) as log:
        watch = Stopwatch(name).time(read, [log])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return watch.row() | {"peak GB": f"{peak / 1e9:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", type=int, default=500_000)
    parser.add_argument("--url")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, EventLog(url := options.url or f"sqlite:///{folder}/log.db") as log:
        watches = fill(log, options.responses)
        asked = [[f"user-{n}"] for n in range(0, USERS, 10)]
        watches.append(Stopwatch("user_news, one user").time(lambda ids: log.user_news(ids, 0, None), asked))
        watches.append(Stopwatch("item_news, no change").time(lambda _: log.item_news(0, 0), asked))
        reads = {"user_totals and health": look, "merged, for training": read_for_training}
        # A process for each, so that the peak memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            print_table([*(watch.row() for watch in watches), *pool.map(measure, reads, reads.values(), repeat(url))])


if __name__ == "__main__":
    main()
