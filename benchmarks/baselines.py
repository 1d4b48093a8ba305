"""Our funnel against simple baselines on tasks that `benchmarks.variants` cut.

    python -m benchmarks.baselines TASK [TASK ...]

Each baseline gets its best setting on the task's own truth, so it is flattered. Figures are ndcg@20.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.common import print_table
from recfunnel.components import columns
from recfunnel.components.arrays import Floats, Ints, padded
from recfunnel.components.config import load_config
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.evaluation.holdout import Wanted
from recfunnel.components.evaluation.metrics import ndcg_at
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.vocabulary import Vocabulary
from recfunnel.components.funnel import Funnel
from recfunnel.components.live.queries import live_query
from recfunnel.components.request import Request
from recfunnel.components.steps import run_all

N = 20


def baselines(query: Query) -> Iterator[tuple[str, Floats]]:
    """Scores of the whole catalogue for each request, under each setting."""
    snapshot, history = query.snapshot, query.snapshot.histories
    users, events = history.events(depth=len(history.items))
    age = 1 - np.argsort(np.argsort(history.times, kind="stable"))[events] / len(events)

    def clicks(half_life: float) -> sparse.csr_array:
        weights = history.clicked[events] * 0.5 ** (age / half_life)
        return sparse.csr_array((weights, (users, history.items[events])), (len(history), len(snapshot.items)))

    asked = query.fields.numbers[:, 0]
    for half_life in (0.03, 0.1, 0.3, 10):
        faded = clicks(half_life)
        popularity = faded.sum(axis=0) / faded.sum(axis=0).max()
        yield "Popularity", np.tile(popularity, (len(query), 1))
        yield "Own items", faded[asked].toarray() + 1e-3 * popularity
        if half_life >= 0.3:
            gram = (faded.T @ faded).toarray()
            for shrinkage in (30, 300):
                inverse = np.linalg.inv(gram + shrinkage * np.eye(len(gram)))
                yield "EASE", faded[asked] @ (np.eye(len(gram)) - inverse / np.diag(inverse)) + 1e-3 * popularity


def measure(task: Path, folder: Path) -> dict[str, str]:
    config, truth = load_config(task / "recfunnel.toml"), pl.read_csv(task / "truth/top.csv", infer_schema=False)
    funnel = Funnel.load(run_all(load_dataset(config, task), config, folder))
    snapshot, exclude = funnel.bundle.snapshot, config.serving.exclude
    user_ids = truth[columns.USER].unique(maintain_order=True).to_list()
    query, users = live_query(snapshot, [Request(user) for user in user_ids]), Vocabulary(user_ids)
    items = snapshot.items.vocabulary.numbers(truth[columns.ITEM])
    # An item that the log lacks is still wanted, under a number that no list holds.
    items = np.where(items, items, len(snapshot.items) + np.arange(len(items)))
    wanted = Wanted(users.numbers(user_ids), users.numbers(truth[columns.USER]), items)

    def ndcg(lists: Ints) -> float:
        return ndcg_at(wanted.hits(lists), wanted.counts, N)

    best: dict[str, float] = {}
    barred = query.history.excluded_of_shared(np.arange(len(snapshot.items)), exclude) | ~snapshot.items.listed
    for name, scores in baselines(query):
        best[name] = max(best.get(name, 0), ndcg(np.argsort(np.where(barred, np.inf, -scores))[:, :N]))
    for name, choose in {"Recall alone": funnel.recall, "Funnel": funnel.recommend}.items():
        lists = [ranking.item_ids for ranking in choose([Request(user) for user in user_ids], N)]
        numbers = snapshot.items.vocabulary.numbers(item for ids in lists for item in ids)
        best[name] = ndcg(padded(numbers, np.array([len(ids) for ids in lists])))
    return {"Task": task.name} | {name: f"{value:.4f}" for name, value in best.items()}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+")
    with tempfile.TemporaryDirectory() as scratch:
        print_table([measure(task, Path(scratch, task.name)) for task in parser.parse_args().tasks])


if __name__ == "__main__":
    main()
