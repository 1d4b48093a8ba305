"""Scores, time and memory of the installed command on each benchmark task, with its config unchanged.

    python -m benchmarks.quality TASKS --scorer score.py [--seeds 3] [--only NAME ...] [--command recfunnel]

Each run starts in a fresh copy of the task. Seed 0 is the default; the others add one line to the config.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import recfunnel
from benchmarks.common import print_table
from recfunnel.components import columns


def run(command: list[str], folder: Path) -> tuple[float, float]:
    """The seconds that it took, and the peak of the gigabytes that it and its children held together."""
    started, peak = time.perf_counter(), 0
    with (folder / "output.log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.2)
    if process.returncode:
        sys.exit((folder / "output.log").read_text())
    return time.perf_counter() - started, peak / 1e9


def measure(task: Path, seed: int, command: str, scorer: Path) -> dict[str, float]:
    def score(*answers: str) -> dict[str, float]:
        return dict(json.loads(subprocess.check_output([sys.executable, scorer, task, *answers], cwd=folder)))

    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(task, Path(scratch, task.name), ignore=shutil.ignore_patterns("truth", ".recfunnel"))
        config = folder / "recfunnel.toml"
        if seed:
            config.write_text(f"{config.read_text()}\n[training]\nseed = {seed}\n")
        seconds, peak = run([command, "train"], folder)
        funnel = recfunnel.load(config)
        kept = funnel.bundle.evaluation.kept
        figures = {
            "pre-rank keeps": kept["pre-rank"],
            "recall's order keeps": kept["pre-rank by recall order"],
        }

        if (folder / "ask_users.csv").exists():
            peak = max(peak, run([command, "recommend", "--users", "ask_users.csv", "--out", "top.csv"], folder)[1])
            figures |= score("--top", "top.csv")
            users = pl.read_csv(folder / "ask_users.csv", infer_schema=False)[columns.USER]
            recalled = funnel.recall([recfunnel.Request(user) for user in users], 20)
            rows = [
                (user, *row) for user, found in zip(users, recalled, strict=True) for row in enumerate(found.item_ids)
            ]
            pl.DataFrame(rows, [columns.USER, "rank", columns.ITEM], orient="row").write_csv(folder / "recall.csv")
            figures["ndcg@20 of recall alone"] = score("--top", "recall.csv")["ndcg@20"]
        if (folder / "ask_slates.csv").exists():
            peak = max(peak, run([command, "rank", "--slates", "ask_slates.csv", "--out", "slates.csv"], folder)[1])
            figures |= score("--slates", "slates.csv")
            predicted = pl.read_csv(folder / "slates.csv", columns=["score"])["score"].clip(0).sum()
            figures["predicted / observed clicks"] = predicted / pl.read_csv(task / "truth/slates.csv")["clicked"].sum()
    return figures | {"train, seconds": seconds, "peak memory, GB": peak}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--scorer", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["*"])
    parser.add_argument("--command", default=str(Path(sys.executable).with_name("recfunnel")))
    args = parser.parse_args()

    rows: dict[str, dict[str, str]] = {}
    for task in (task for name in args.only for task in sorted(args.tasks.resolve().glob(f"{name}/"))):
        runs = []
        for seed in range(args.seeds):
            runs.append(measure(task, seed, args.command, args.scorer.resolve()))
            print(task.name, seed, {name: round(value, 4) for name, value in runs[-1].items()}, file=sys.stderr)
        for name in runs[0]:
            values = [figures[name] for figures in runs]
            digits = 4 if max(values) < 1.5 else 1
            rows.setdefault(name, {"": name})[task.name] = f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"
    print_table(list(rows.values()))


if __name__ == "__main__":
    main()
