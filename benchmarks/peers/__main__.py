"""Times our models and their peers, one after the other on the same cores, and prints a table.

    python -m benchmarks.peers TASKS [lightfm] [sasrec] [deepfm] [--scorer score.py]

A peer is timed to its best epoch; SASRec, to its last. Our model then trains from scratch for more and more
epochs until it is as good, and that one run is timed. Peers are installed on first use, under --venvs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.peers import theirs
from benchmarks.peers.laps import Lap
from benchmarks.peers.races import OUR_EPOCHS, RACES, Race, Result, best, chase, table

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def main() -> None:
    args = _arguments()
    _use_cores(args.cores)
    pythons = {name: theirs.install(name, args.venvs) for name in args.races or RACES}
    for line in table(_run(name, python, args) for name, python in pythons.items()):
        print(line, flush=True)


def _run(name: str, python: Path, args: argparse.Namespace) -> tuple[Race, Result, Result]:
    from benchmarks.peers import ours  # Only now, since torch counts its threads on import.

    race = RACES[name]
    task = args.tasks / race.task

    def scored(side: str, laps: Iterable[Lap]) -> Iterator[Result]:
        for lap in laps:
            command = [sys.executable, args.scorer, task, f"--{race.answers}", lap.answers]
            figures = json.loads(subprocess.check_output(command))
            scores = {metric: figures[metric] for metric in race.metrics}
            print(f"{side}, {lap.epochs:g} epochs, {lap.training:.1f} s: {scores}", file=sys.stderr)
            yield Result(lap, tuple(scores.values()))

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        options = {"epochs": min(race.peer_epochs, args.max_epochs), "seconds": args.sasrec_seconds}
        peer = best(scored(race.peer, theirs.laps(name, python, task, out, threads=args.cores, **options)))
        epoch_counts = [epochs for epochs in OUR_EPOCHS if epochs <= args.max_epochs]
        return race, peer, chase(peer, scored(race.model, ours.laps(race.model, task, out, epoch_counts)))


def _use_cores(count: int) -> None:
    """The peers inherit both settings."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(count)))
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", usage=__doc__)
    parser.add_argument("tasks", type=Path, help="the folder that make_tasks.py wrote")
    parser.add_argument("races", nargs="*", help="by default, all")
    parser.add_argument("--scorer", type=Path, help="the benchmark's score.py; by default, in or beside TASKS")
    parser.add_argument("--venvs", type=Path, default=Path(tempfile.gettempdir(), "peer-venvs"))
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--sasrec-seconds", type=float, default=350, help="the cap on SASRec's training")
    parser.add_argument("--max-epochs", type=int, default=max(OUR_EPOCHS), help="for both sides; 1 is a smoke test")
    args = parser.parse_intermixed_args()
    if unknown := set(args.races) - RACES.keys():
        parser.exit(2, f"There is no race {unknown.pop()}. The races are {', '.join(RACES)}.\n")
    places = [args.scorer] if args.scorer else [args.tasks / "score.py", args.tasks.resolve().parent / "score.py"]
    args.scorer = next(filter(Path.is_file, places), None)
    if args.scorer is None:
        parser.exit(2, f"There is no {places[0]}. Give the benchmark's score.py as --scorer.\n")
    return args


if __name__ == "__main__":
    main()
