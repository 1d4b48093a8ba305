"""The service's CPU time for `/explain`, beside that for `/recommend` with no exposure logged.

    python -m benchmarks.explain (PROJECT | --items 1000000) [--requests 1000]

PROJECT is a trained project, and --items is the size of a simulated catalogue.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import print_table
from benchmarks.service import large
from benchmarks.service.client import started
from recfunnel import Request
from recfunnel.api.opening import open_registry
from recfunnel.components.columns import ITEM, USER
from recfunnel.components.funnel import Funnel
from recfunnel.serving import packaging

_ROUNDS = 10


def measure(bundle: Path, home: Path, requests: int) -> list[dict[str, str]]:
    """The cases take turns, so that all meet the same machine."""
    funnel, rng = Funnel.load(bundle), np.random.default_rng(0)
    users = funnel.bundle.snapshot.users.table[USER].sample(requests, with_replacement=True, seed=0).to_list()
    best = [ranking.item_ids[0] for ranking in funnel.recommend([Request(user) for user in users], 1)]
    anything = rng.choice(funnel.bundle.catalog.table[ITEM], requests)
    cases = {
        "`/recommend`": ("/recommend", [{USER: user, "dry_run": True} for user in users]),
        "`/explain`, a recommended item": ("/explain", [{USER: u, ITEM: i} for u, i in zip(users, best, strict=True)]),
        "`/explain`, any item": ("/explain", [{USER: u, ITEM: i} for u, i in zip(users, anything, strict=True)]),
    }
    seconds = dict.fromkeys(cases, 0.0)
    command = [*packaging.BENTOML, "serve", packaging.ENTRY_SERVICE, f"--arg=bundle={bundle}", "--arg=model_version=1"]
    with started(command, home, BENTOML_HOME=str(home)) as service:
        for route, bodies in cases.values():
            service.milliseconds(route, bodies[:20])
        for turn in range(_ROUNDS):
            for name, (route, bodies) in cases.items():
                before = _cpu_seconds()
                service.milliseconds(route, bodies[turn::_ROUNDS])
                seconds[name] += _cpu_seconds() - before
    floor = seconds["`/recommend`"]
    return [
        {"Request": name, "CPU ms": f"{1000 * total / requests:.1f}", "Ratio": f"{total / floor:.2f}"}
        for name, total in seconds.items()
    ]


def _cpu_seconds() -> float:
    return sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("project", type=Path, nargs="?")
    source.add_argument("--items", type=int)
    parser.add_argument("--requests", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.items:
            large.write_bundle(bundle := Path(scratch, "bundle"), args.items)
        else:
            registry = open_registry(args.project / "recfunnel.toml")
            bundle = registry.bundle_folder(registry.get())
        print_table(measure(bundle, Path(scratch), args.requests))


if __name__ == "__main__":
    main()
