"""Runs a command that cannot outlive its caller, however the caller ends.

Between the two stands a small process that reads a pipe from the caller. The system closes the pipe even after
`kill -9`, and that process then ends the command and whatever the command has started.
"""

import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil

Process = subprocess.Popen[bytes]

_GRACE_SECONDS = 15
_CENSUS_SECONDS = 5


def start(command: Sequence[str], environment: Mapping[str, str], log: Path | None, *files: int) -> Process:
    """The command inherits the open `files`. With no `log`, it writes to our terminal."""
    with log.open("a") if log else nullcontext() as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *command],
            env=environment,
            pass_fds=files,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C spares it, so that the caller chooses the order of stopping.
        )


def stop(*processes: Process) -> None:
    for process in processes:
        assert process.stdin, "only for a process from `start`"
        process.stdin.close()
    for process in processes:
        process.wait()


def _hold(command: Sequence[str]) -> int:
    child, ended = subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False), threading.Event()

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        ended.set()

    for wait in (child.wait, sys.stdin.buffer.raw.read):  # type: ignore[union-attr]
        threading.Thread(target=end_after, args=[wait], daemon=True).start()
    family: set[psutil.Process] = set()
    while not ended.is_set():  # Descendants are noted as they come, since a crash would orphan them.
        ended.wait(_CENSUS_SECONDS)
        family = {*filter(psutil.Process.is_running, family), *psutil.Process().children(recursive=True)}
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_SECONDS)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return child.wait()


if __name__ == "__main__":
    sys.exit(_hold(sys.argv[1:]))
