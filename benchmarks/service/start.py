"""How soon `recfunnel serve` is ready, and how much memory a second worker adds.

    python -m benchmarks.service.start PROJECT [--requests 4000]

PROJECT is a trained project, which is served where it lies, with an event log of the benchmark's own.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.service.client import Client, started
from recfunnel.api.opening import open_registry
from recfunnel.components.columns import ITEM, USER
from recfunnel.components.features.snapshot import Snapshot

_CLIENTS, _PER_CONNECTION = 8, 10


def start_and_memory(project: Path, requests: int = 4000) -> list[dict[str, str]]:
    """Memory is the PSS of all the service's processes, after the same traffic with one worker and with two."""
    users, items = _visitors_and_items(project, requests)
    seconds, gigabytes = {}, {}
    registry = f"sqlite:///{project.resolve()}/.recfunnel/mlflow/mlflow.db"
    for workers in (1, 2):
        command = [sys.executable, "-m", "recfunnel", "serve", "--workers", workers]
        with (
            tempfile.TemporaryDirectory() as scratch,
            started(
                command,
                Path(shutil.copy(project / "recfunnel.toml", scratch)).parent,  # Or the project's log would move.
                RECFUNNEL_LOG_URL=f"sqlite:///{scratch}/events.db",
                MLFLOW_TRACKING_URI=registry,
            ) as service,
        ):
            _send_traffic(service, users, items)
            seconds[workers], gigabytes[workers] = service.start_seconds, service.total_gigabytes()
    return [
        {
            "Case": "`recfunnel serve` is ready, with one worker and two",
            "Ours": f"{seconds[1]:.1f}, {seconds[2]:.1f} s",
        },
        {"Case": "Memory, with one worker and two", "Ours": f"{gigabytes[1]:.2f}, {gigabytes[2]:.2f} GB"},
        {"Case": "The second worker adds", "Ours": f"{gigabytes[2] / gigabytes[1] - 1:.0%}"},
    ]


def _visitors_and_items(project: Path, count: int) -> tuple[list[str], list[str]]:
    """The bundle is unmapped on return, as this process would otherwise take a share of its pages."""
    registry, rng = open_registry(project / "recfunnel.toml"), np.random.default_rng(0)
    snapshot = Snapshot.load(registry.bundle_folder(registry.get()) / "snapshot")
    users = rng.choice(np.flatnonzero(snapshot.histories.ends > snapshot.histories.starts), count)
    items = rng.choice(np.flatnonzero(snapshot.items.listed), count)
    return snapshot.users.vocabulary.ids(users), snapshot.items.vocabulary.ids(items)


def _send_traffic(service: Client, users: Sequence[str], items: Sequence[str]) -> None:
    """On many connections at once, so that each worker meets a new item, a filter and every kind of question."""
    service.milliseconds("/items", [{"items": [{ITEM: "an item newer than the bundle"}]}])
    visits = [{USER: user} for user in users]
    work = [
        partial(service.milliseconds, "/recommend", visits[start : start + _PER_CONNECTION])
        for start in range(0, len(visits), _PER_CONNECTION)
    ]
    for item in items[: 2 * _CLIENTS]:
        work.append(partial(service.milliseconds, "/recommend", [{"filter": {ITEM: items[:100]}}]))
        work += [partial(service.milliseconds, route, [{ITEM: item}]) for route in ("/similar_items", "/audience")]
    with ThreadPoolExecutor(_CLIENTS) as clients:
        list(clients.map(lambda send: send(), work))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--requests", type=int, default=4000)
    args = parser.parse_args()
    print_table(start_and_memory(args.project, args.requests))
