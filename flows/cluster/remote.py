"""What runs on a Dask worker. The scheduler imports this too, so torch waits until there is work."""

import gc
import hashlib
import pickle
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Worker, get_worker

from recfunnel.components import storage
from recfunnel.components.errors import UserError
from recfunnel.components.splitting import Kit
from recfunnel.serving import packaging

_IDLE_SECONDS = 600
_WORKERS_RUN = ("components", "serving", "flows/cluster")


@dataclass(frozen=True)
class Parcel:
    """A kit as files: in a folder of this machine, or else published at a URL."""

    kind: type[Kit]
    place: Path | str


@dataclass
class _Held:
    """What was fetched for a kit is deleted with it."""

    kit: Kit | None = None
    scratch: TemporaryDirectory[str] | None = None
    used_at: float = field(default_factory=time.monotonic)


_held: dict[Parcel, _Held] = {}
_turn = threading.Lock()  # A kit is for one thread at a time.


def do_part(sender_code: Mapping[str, str], threads: int, order: bytes) -> bytes:
    """`order` stays pickled until the code is known to be the same, and so Prefect does not search it for futures."""
    worker = get_worker()
    require_code(sender_code, worker)
    import torch

    work, parcel, part = pickle.loads(order)
    with _turn:
        torch.set_num_threads(threads)  # The last bit of a result can depend on how threads share an array.
        return pickle.dumps(work(_kit(parcel, worker), part))


def drop(parcel: Parcel) -> None:
    _held.pop(parcel, None)


def dask_teardown(_: Worker) -> None:
    """Dask's hook for a module given to `--preload`. It spares the exit its collections."""
    gc.freeze()


def require_code(wanted: Mapping[str, str], dask_worker: Worker) -> None:
    for name, version in wanted.items():
        if (ours := code().get(name)) != version:
            raise UserError(
                f"The Dask worker {dask_worker.address} has {name} {ours}, and this machine has {version}. "
                "Install the same on both, and restart the worker."
            )


@cache
def code() -> dict[str, str]:
    """The versions on which results depend. Two installs from git have one number, so ours has a digest too."""
    libraries = dict(pin.split("==") for pin in packaging.requirements())
    return {"recfunnel": f"{metadata.version('recfunnel')} ({_source_digest()})", **libraries}


def _source_digest() -> str:
    sources = (path for folder in _WORKERS_RUN for path in sorted((packaging.PACKAGE / folder).rglob("*.py")))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]


def _kit(parcel: Parcel, worker: Worker) -> Kit:
    """Loaded by the first part that needs it, so that a worker may join at any time."""
    held = _held.setdefault(parcel, _Held())
    held.used_at = time.monotonic()
    for other, each in _held.copy().items():
        if held.used_at - each.used_at > _IDLE_SECONDS:  # Its sender was killed.
            drop(other)
    if held.kit is None:
        if isinstance(folder := parcel.place, str):
            held.scratch = TemporaryDirectory(dir=worker.local_directory, ignore_cleanup_errors=True)
            if not (folder := storage.fetch(folder, Path(held.scratch.name, "kit"))).exists():
                raise UserError(f"The Dask worker {worker.address} finds nothing at {parcel.place}. Is it shared?")
        held.kit = parcel.kind.load(folder)
    return held.kit
