"""What Dask costs and saves: the same work in one process and on local workers.

    OMP_NUM_THREADS=1 python -m benchmarks.cluster CONFIG [--workers 2] [--users 10000]

CONFIG is that of a trained project. CPU time is summed over this process and the workers.
"""

import argparse
import time
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.common import print_table
from recfunnel.api.opening import open_registry
from recfunnel.components.columns import ITEM, REQUEST, USER
from recfunnel.components.explanation.cohort import explain_cohort
from recfunnel.components.funnel import Funnel
from recfunnel.components.log.store import EventLog
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.splitting import IN_PROCESS, Workers
from recfunnel.flows.cluster import workers_of
from recfunnel.serving.bulk import Bulk

SLATE = 20


def clocks() -> np.ndarray:
    """Seconds on the wall, of all processes' CPU, and of this one's."""
    others = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return np.array([time.perf_counter(), time.process_time() + others, time.process_time()])


def cases(folder: Path, log: EventLog, workers: Workers, count: int) -> dict:
    bulk, funnel = Bulk(folder, log, lambda: nullcontext(workers)), Funnel.load(folder, log)
    bundle, rng = funnel.bundle, np.random.default_rng(0)
    users = bundle.snapshot.users.table.select(USER).head(count)
    rows = np.arange(len(users)).repeat(SLATE)
    items = bundle.catalog.table[ITEM].gather(rng.integers(len(bundle.catalog.table), size=len(rows)))
    slates = users[rows].with_columns(items, pl.Series(REQUEST, rows).cast(pl.String))
    query = bundle.snapshot.sample_query(count)
    return {
        "Imports and kernels, by a first 2,000 users": lambda: pl.concat(bulk.recommend(users.head(2000), 20)).rows(),
        f"`recommend`, {len(users):,} users": lambda: pl.concat(bulk.recommend(users, 20)).hash_rows().sum(),
        f"`rank`, {len(slates):,} rows": lambda: pl.concat(bulk.rank(slates)).hash_rows().sum(),
        f"Labelling, {len(query):,} lists": lambda: LabelledLists.mine(
            query, bundle.recaller, bundle.ranker, rng, workers
        ).scores.tobytes(),
        "A cohort of false negatives": lambda: explain_cohort(funnel, "false-negatives", workers=workers),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--users", type=int, default=10_000)
    arguments = parser.parse_args()
    registry = open_registry(arguments.config)
    project, folder = registry.project, registry.bundle_folder(registry.get())
    project = replace(project, config=project.config.updated(dask={"address": None, "workers": arguments.workers}))

    def row(name: str, alone: np.ndarray, on_dask: np.ndarray) -> dict[str, str]:
        columns = ("One process", "Its CPU", "Dask", "CPU in all", "CPU of the sender")
        return {"Work": name} | {
            key: f"{value:.2f}" for key, value in zip(columns, [*alone[:2], *on_dask], strict=True)
        }

    with EventLog(project.log_url) as log, ExitStack() as stack:
        began = clocks()
        workers = stack.enter_context(workers_of(project))
        rows = [row("Starting the workers", np.zeros(3), clocks() - began)]
        here, there = (cases(folder, log, each, arguments.users) for each in (IN_PROCESS, workers))
        for name in here:
            began, ours, between, theirs, ended = clocks(), here[name](), clocks(), there[name](), clocks()
            assert ours == theirs, name
            rows.append(row(name, between - began, ended - between))
    print_table(rows)


if __name__ == "__main__":
    main()
