"""Runs a command, and notes the time and memory of each step that it announces."""

import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

_ANNOUNCEMENT = re.compile(r"\d+:\d\d  (\S.*)")  # What a step says later is indented further.


@dataclass
class Step:
    """`gigabytes` is the peak of what all processes hold, mapped files included."""

    name: str
    began: float = field(default_factory=time.perf_counter)
    seconds: float = 0.0
    gigabytes: float = 0.0


def watch(command: list[str], folder: Path) -> list[Step]:
    steps = [Step("Start")]
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        threading.Thread(target=_sample, args=(process, steps), daemon=True).start()
        for line in process.stdout:
            print(line, end="", file=sys.stderr, flush=True)
            if announced := _ANNOUNCEMENT.match(line):
                steps.append(Step(announced[1]))
    if process.returncode:
        sys.exit(f"{command} failed.")
    for step, end in zip(steps, [*(step.began for step in steps[1:]), time.perf_counter()], strict=True):
        step.seconds = end - step.began
    return steps


def whole(name: str, steps: list[Step]) -> Step:
    return Step(name, steps[0].began, sum(step.seconds for step in steps), max(step.gigabytes for step in steps))


def _sample(process: psutil.Popen, steps: list[Step]) -> None:
    while process.returncode is None:
        with suppress(psutil.Error):
            held = sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
            steps[-1].gigabytes = max(steps[-1].gigabytes, held / 1e9)
        time.sleep(0.1)
