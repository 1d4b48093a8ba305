"""Runs a peer in a virtual environment of its own, since each wants other versions than recfunnel does."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.peers.laps import Lap

_HERE = Path(__file__).resolve().parent
_PYTHON = "3.11"  # RecTools needs NumPy 1, which has no build for ours. uv finds or fetches it.


def install(peer: str, venvs: Path) -> Path:
    """The peer's Python. Its environment is made on first use, and again when its pins change."""
    requirements, folder = _HERE / "requirements" / f"{peer}.txt", venvs.resolve() / peer
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    pins = requirements.read_text()
    if not installed.exists() or installed.read_text() != pins:
        create = [sys.executable, "-m", "uv", "venv", "--clear", "--seed", "--python", _PYTHON, folder]
        subprocess.run(create, check=True)
        # Torch goes first, so that no other package chooses its build.
        torch = [pin for pin in pins.split() if pin.startswith("torch==")]
        for wanted in filter(None, [torch, ["--requirement", requirements]]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True, stdout=sys.stderr)
        installed.write_text(pins)
    return python


def laps(peer: str, python: Path, task: Path, out: Path, **options: float) -> list[Lap]:
    command = [python, "-W", "ignore", "-m", f"benchmarks.peers.run_{peer}", task.resolve(), out]
    flags = [f"--{name}={value}" for name, value in options.items()]
    subprocess.run([*command, *flags], cwd=_HERE.parents[1], check=True, stdout=subprocess.DEVNULL)
    return [Lap(**lap) for lap in json.loads((out / "laps.json").read_text())]
