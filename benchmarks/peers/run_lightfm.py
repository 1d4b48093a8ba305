"""LightFM: WARP with user and item features."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pandas as pd
from lightfm import LightFM
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks.peers.laps import TOP, Lap, Stopwatch
from benchmarks.peers.task import ITEM, USER, Task, enter

_USERS_AT_ONCE = 1000


def laps(task: Task, args: Namespace) -> Iterator[Lap]:
    asked = task.read("ask_users.csv")[USER]
    preparing, training = Stopwatch(), Stopwatch()
    with preparing.running():
        users, items = task.ids(USER, asked), task.ids(ITEM)
        clicks = task.events[task.events["clicked"]]
        interactions = _marks(users, clicks[USER], items, clicks[ITEM]).tocoo()
        user_features = _feature_matrix(users, clicks[USER], task.features(USER))
        item_features = _feature_matrix(items, clicks[ITEM], task.features(ITEM))
    seen = {"clicked": clicks, "shown": task.events, "none": clicks[:0]}[task.exclude]
    barred = _marks(users, seen[USER], items, seen[ITEM])
    rows = users.get_indexer(asked)

    model = LightFM(no_components=64, loss="warp", learning_rate=0.02, random_state=0)
    for epoch in range(1, args.epochs + 1):
        with training.running():
            model.fit_partial(interactions, user_features, item_features, num_threads=args.threads)
        top = _top(model, user_features[rows], item_features, barred[rows])
        answers = {
            USER: asked.repeat(TOP),
            ITEM: items[top.ravel()],
            "rank": np.tile(np.arange(1, TOP + 1), len(asked)),
        }
        yield task.hand_in(pd.DataFrame(answers), epoch, preparing.seconds, training.seconds)


def _marks(rows: pd.Index, row_ids: pd.Series, columns: pd.Index, column_ids: pd.Series) -> sparse.csr_matrix:
    """A one for each distinct pair."""
    places = rows.get_indexer(row_ids), columns.get_indexer(column_ids)
    return sparse.csr_matrix((np.ones(len(row_ids), np.float32), places), (len(rows), len(columns))).sign()


def _feature_matrix(ids: pd.Index, clicking: pd.Series, features: dict[str, pd.Series]) -> sparse.csr_matrix:
    """Rows sum to one, as is LightFM's default. An id with no click would stay noise, so it has no column."""
    own = clicking.drop_duplicates()
    blocks = [
        _marks(ids, tokens.index, pd.Index(tokens.unique()), tokens)
        for tokens in (own.set_axis(own), *features.values())
    ]
    return normalize(sparse.hstack(blocks, format="csr"), "l1")


def _top(model: LightFM, users: sparse.csr_matrix, items: sparse.csr_matrix, barred: sparse.csr_matrix) -> np.ndarray:
    _, user_vectors = model.get_user_representations(users)
    biases, item_vectors = model.get_item_representations(items)
    parts = []
    for start in range(0, len(user_vectors), _USERS_AT_ONCE):
        rows = slice(start, start + _USERS_AT_ONCE)
        costs = -(user_vectors[rows] @ item_vectors.T + biases)
        costs[barred[rows].nonzero()] = np.inf
        best = costs.argpartition(TOP, axis=1)[:, :TOP]
        parts.append(np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(axis=1), 1))
    return np.concatenate(parts)


if __name__ == "__main__":
    enter(laps)
