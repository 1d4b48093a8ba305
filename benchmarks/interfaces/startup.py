"""Where the time of a first `train` goes, by Prefect's own record of its tasks."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.interfaces.site import ROOT, run
from recfunnel.components import steps

LEARNING = "Learning, from features to the bundle"
_LEARNING_TASKS = {step.__name__.replace("_", " ") for step in steps.IN_ORDER}
_TASKS = "SELECT name, (julianday(start_time) - :epoch) * :day, (julianday(end_time) - :epoch) * :day FROM task_run"


def first_training(project: Path, copy: Path) -> dict[str, float]:
    """Trains a copy of the project's files, and returns the seconds of each part."""
    shutil.copytree(project, copy, ignore=shutil.ignore_patterns(".recfunnel"))
    began = time.time()
    run(copy, "train")
    ended, tasks = time.time(), _tasks(copy)
    parts = {"Before the first task: imports, Prefect's server, new databases": tasks[0][1] - began}
    parts |= seconds_by_task(copy)
    parts["Between tasks"] = tasks[-1][2] - began - sum(parts.values())
    return parts | {"After the last task: stopping the server": ended - tasks[-1][2]}


def compiling() -> float:
    """What numba adds to the first training after an install."""
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-m", "benchmarks.interfaces.compiling"]
        return float(subprocess.check_output(command, cwd=ROOT, env=os.environ | {"NUMBA_CACHE_DIR": empty}))


def seconds_by_task(project: Path) -> Counter[str]:
    """Over all of the project's flow runs. The steps of learning count as one."""
    seconds: Counter[str] = Counter()
    for name, began, ended in _tasks(project):
        seconds[LEARNING if name in _LEARNING_TASKS else name.capitalize()] += ended - began
    return seconds


def _tasks(project: Path) -> list[tuple[str, float, float]]:
    with closing(sqlite3.connect(project / ".recfunnel/prefect/prefect.db")) as database:
        rows = database.execute(f"{_TASKS} ORDER BY start_time", {"epoch": 2_440_587.5, "day": 86_400})
        return [(name.rpartition("-")[0], began, ended) for name, began, ended in rows]
