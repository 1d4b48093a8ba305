"""Each case beside its floor or peer, in one run: one worker, one thread, logging on, varied users.

    python -m benchmarks.service PROJECT [--minutes 5] [--items 1000000] [--venvs DIR] [--only CASE ...]

PROJECT is a trained project, which is copied. The cases are batch, ranking, start, http and large.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import torch

import recfunnel
from benchmarks.common import print_table
from benchmarks.peers import theirs
from benchmarks.service import large
from benchmarks.service.client import started
from benchmarks.service.start import start_and_memory
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import share_found
from recfunnel.components.columns import ITEM, REQUEST, USER
from recfunnel.components.recall.index import Index, faiss
from recfunnel.components.recall.retriever import user_vectors
from recfunnel.serving import batch, packaging

ROOT = Path(__file__).resolve().parents[2]
Row = dict[str, str]

_ROUND = 1000
_RANKED = 500
rng = np.random.default_rng(0)


def http(project: Path, args: argparse.Namespace) -> Iterator[Row]:
    """Rounds to the service and to the empty endpoint take turns, so that both meet the same machine."""
    users, items = _ids(project)
    empty_command = [*packaging.BENTOML, "serve", "benchmarks.service.empty:Empty"]
    with (
        started([sys.executable, "-m", "recfunnel", "serve"], project) as ours,
        started(empty_command, ROOT, BENTOML_HOME=str(project / "empty")) as empty,
    ):
        rounds, floors, memory, deadline = [], [], [], time.monotonic() + 60 * args.minutes
        while time.monotonic() < deadline:
            bodies = [{USER: user} for user in rng.choice(users, _ROUND)]
            floors.append(empty.milliseconds("/recommend", bodies[: _ROUND // 10]))
            rounds.append(ours.milliseconds("/recommend", bodies))
            memory.append(ours.gigabytes())
        times = np.concatenate(rounds)
        yield _row(f"`/recommend`, {len(times):,} times", times, "Empty BentoML endpoint", np.concatenate(floors))
        yield _row("Its 99th percentile", [np.percentile(times, 99)], "Its median", times)
        halfway = memory[len(memory) // 2]
        yield {"Case": "Worker's memory, halfway and at the end", "Ours": f"{halfway:.3f}, {memory[-1]:.3f} GB"}

        def events() -> list[dict[str, str]]:
            pairs = zip(rng.choice(users, 100), rng.choice(items, 100), strict=True)
            return [{USER: user, ITEM: item, "type": "click", "event_id": os.urandom(16).hex()} for user, item in pairs]

        times = ours.milliseconds("/events", [{"events": events()} for _ in range(_ROUND)])
        yield {"Case": "`/events`, in batches of 100", "Ours": f"{100_000 / times.mean():,.0f} events/s"}


def start(project: Path, _: argparse.Namespace) -> Iterator[Row]:
    yield from start_and_memory(project)


def large_catalogue(project: Path, args: argparse.Namespace) -> Iterator[Row]:
    folder = args.bundle or project / "large"
    if not folder.exists():
        large.write_bundle(folder, args.items)
    bundle = Bundle.load(folder)
    retriever, query = bundle.recaller.retriever, bundle.snapshot.sample_query(199)
    exact = Index.exact(retriever.vectors, np.flatnonzero(bundle.catalog.listed))
    vectors, count = user_vectors(retriever.model, query), bundle.config.serving.recall_candidates
    kept = share_found(exact.search(vectors, 100), retriever.index.search(vectors, count))
    floor = _milliseconds(lambda vector: exact.searcher.search(vector[None], count), vectors)

    def visits(prefix: str, users: int, conditions: Callable[[], object] = dict) -> list[dict[str, object]]:
        return [{USER: f"{prefix}{user}", "filter": conditions()} for user in rng.integers(users, size=_ROUND // 2)]

    def priced(share: float) -> Callable[[], object]:
        """Another range each time, so that no filter is answered from the cache."""
        return lambda: {"price": {"min": (low := rng.uniform(0, 100 - 100 * share)), "max": low + 100 * share}}

    cases = {
        "A filter that passes 0.1%": visits("u", large.USERS, lambda: {"category": f"c{rng.integers(1000)}"}),
        "A filter that passes 10%": visits("u", large.USERS, priced(0.1)),
        "A filter that passes 90%": visits("u", large.USERS, priced(0.9)),
        "A user who has seen 5,000": visits("heavy", large.HEAVY_USERS),
    }
    command = [*packaging.BENTOML, "serve", packaging.ENTRY_SERVICE, f"--arg=bundle={folder}", "--arg=model_version=1"]
    with started(command, project, BENTOML_HOME=str(project / "large-home")) as service:
        service.milliseconds("/recommend", visits("u", large.USERS))  # Brings the mapped files into memory.
        plain = service.milliseconds("/recommend", visits("u", large.USERS))
        yield _row(f"`/recommend` from {len(exact):,} items", plain, "One exact FAISS search", floor)
        for name, bodies in cases.items():
            yield _row(name, service.milliseconds("/recommend", bodies), "No filter", plain)
        yield {"Case": "The index keeps, of the exact top 100", "Ours": f"{kept:.1%}"}
        yield {"Case": "Worker's memory", "Ours": f"{service.gigabytes():.2f} GB"}
        yield {"Case": "Without mapped files", "Ours": f"{service.gigabytes(mapped=False):.2f} GB"}


def ranking(project: Path, args: argparse.Namespace) -> Iterator[Row]:
    """The peer is given its rows already encoded, and we are given ids."""
    (users, items), funnel = _ids(project), recfunnel.load(project / "recfunnel.toml")
    slates = [(str(user), rng.choice(items, _RANKED, replace=False).tolist()) for user in rng.choice(users, 200)]
    rows = [(number, user, item) for number, (user, slate) in enumerate(slates) for item in slate]
    pl.DataFrame(rows, [REQUEST, USER, ITEM], orient="row").write_csv(project / "slates.csv")
    python = theirs.install("deepfm", args.venvs)
    command = [python, "-W", "ignore", "-m", "benchmarks.peers.time_deepfm", project, project / "slates.csv"]
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"})
    ours = _milliseconds(lambda slate: funnel.rank([recfunnel.Request(slate[0])], [slate[1]]), slates)
    yield _row(f"Ranking {_RANKED} items, in process", ours, "DeepFM's `predict`", json.loads(printed.splitlines()[-1]))


def in_batch(project: Path, _: argparse.Namespace) -> Iterator[Row]:
    funnel, users = recfunnel.load(project / "recfunnel.toml"), pl.DataFrame({USER: _ids(project)[0]})
    funnel.warm_up()
    [milliseconds] = _milliseconds(lambda table: batch.recommend(funnel, table, 20), [users])
    yield {"Case": "`recommend` in batch", "Ours": f"{1000 * len(users) / milliseconds:,.0f} users/s"}


def _ids(project: Path) -> tuple[np.ndarray, np.ndarray]:
    """The users who have a history, and the items."""
    snapshot = recfunnel.load(project / "recfunnel.toml").bundle.snapshot
    users = snapshot.users.vocabulary.ids(np.flatnonzero(snapshot.histories.ends > snapshot.histories.starts))
    return np.array(users), snapshot.items.table[ITEM].to_numpy().astype(str)


def _milliseconds(work: Callable[[object], object], inputs: Iterable[object]) -> list[float]:
    times = []
    for each in inputs:
        began = time.perf_counter()
        work(each)
        times.append(1000 * (time.perf_counter() - began))
    return times


def _row(case: str, ours: Iterable[float], against: str, other: Iterable[float]) -> Row:
    median, other_median = np.median(ours), np.median(other)
    figures = {"Ours": f"{median:.2f} ms", "Against": against, "Its time": f"{other_median:.2f} ms"}
    return {"Case": case, **figures, "Ratio": f"{median / other_median:.2f}"}


def main() -> None:
    cases = {"batch": in_batch, "ranking": ranking, "start": start, "http": http, "large": large_catalogue}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--bundle", type=Path, help="Where to keep the large bundle between runs.")
    parser.add_argument("--venvs", type=Path, default=Path(tempfile.gettempdir(), "peer-venvs"))
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    args = parser.parse_args()
    torch.set_num_threads(1)
    faiss.omp_set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(args.project, Path(scratch, "project"))
        print_table([row for name in args.only for row in cases[name](project, args)])


if __name__ == "__main__":
    main()
