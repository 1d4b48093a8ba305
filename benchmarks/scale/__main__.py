"""Each step of `train`, a refresh and the service's start on simulated logs of two sizes, and the lists' quality.

    python -m benchmarks.scale FOLDER [--events 2000000 20000000] [--seed 0]

The projects are written into FOLDER, which must be new, and are left there, trained.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import print_table
from benchmarks.scale.logs import add_an_hour, write_project
from benchmarks.scale.watch import Step, watch, whole
from benchmarks.service.start import start_and_memory
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.durations import DAY
from recfunnel.components.evaluation.metrics import ndcg_at

COMMAND = [sys.executable, "-m", "recfunnel"]
N = 20


def timed(project: Path) -> list[Step]:
    steps = watch([*COMMAND, "train"], project)
    watch([*COMMAND, "recommend", "--users", "ask_users.csv", "--out", "top.csv"], project)
    add_an_hour(project)
    return [*steps, whole("Whole `train`", steps), whole("`refresh`", watch([*COMMAND, "refresh"], project))]


def quality(project: Path) -> dict[str, str]:
    """On the day after the log. Popularity has its best window, and skips what a user has clicked, as we do."""
    wanted = dict(pl.read_csv(project / "truth/top.csv").group_by(USER).agg(pl.col(ITEM).unique()).rows())
    ours = dict(pl.read_csv(project / "top.csv").sort("rank").group_by(USER).agg(ITEM).rows())
    clicks = pl.scan_csv(project / "events.csv").filter(pl.col(CLICKED) == 1).collect()
    own = dict(clicks.filter(pl.col(USER).is_in(list(wanted))).group_by(USER).agg(ITEM).rows())

    def ndcg(lists: dict[str, list[str]]) -> float:
        hits = np.array([np.isin(lists[user], items) for user, items in wanted.items()])
        return ndcg_at(hits, np.array([len(items) for items in wanted.values()]), N)

    def popular(days: int) -> dict[str, list[str]]:
        recent = clicks.filter(pl.col(TIME) > pl.col(TIME).max() - days * DAY)
        top = recent[ITEM].value_counts(sort=True)[ITEM].head(20 * N).to_list()
        return {user: [item for item in top if item not in own.get(user, ())][:N] for user in wanted}

    best = max(ndcg(popular(days)) for days in (1, 3, 7, 30))
    return {f"ndcg@{N}": f"{ndcg(ours):.4f}", "Recent popularity's": f"{best:.4f}"}


def print_steps(runs: dict[int, list[Step]]) -> None:
    rows: dict[str, dict[str, str]] = {}
    for events, steps in runs.items():
        for step in steps:
            figures = {f"{events:,}: s": f"{step.seconds:.1f}", f"{events:,}: GB": f"{step.gigabytes:.1f}"}
            rows.setdefault(step.name, {"Step": step.name}).update(figures)
    smallest = {step.name: step for step in runs[min(runs)]}
    for step in runs[max(runs)]:
        if (small := smallest.get(step.name)) and small.gigabytes:
            rows[step.name]["Growth"] = f"{step.seconds / small.seconds:.1f}, {step.gigabytes / small.gigabytes:.1f}"
    print_table(list(rows.values()))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.folder.mkdir()
    projects = {events: write_project(args.folder / str(events), events, args.seed).parent for events in args.events}
    print_steps({events: timed(project) for events, project in projects.items()})
    print_table([{"Events": f"{events:,}"} | quality(project) for events, project in projects.items()])
    print_table(start_and_memory(projects[max(projects)]))


if __name__ == "__main__":
    main()
