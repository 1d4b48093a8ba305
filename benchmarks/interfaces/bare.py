"""The floor of each stage: its arithmetic in stock FAISS, NumPy and PyTorch, at the default models' sizes.

There are no ids, features, exclusions or click model here, and the weights are random.
"""

import numpy as np
import torch
from torch import nn

from recfunnel.components.features.history import RECENT_CLICKS
from recfunnel.components.recall.index import faiss

WIDTH = 64
_USER_FIELDS = 8


class Search:
    """Exact, over so many rows."""

    def __init__(self, rows: int, wanted: int) -> None:
        self._index, self._wanted = faiss.IndexFlatIP(WIDTH), min(wanted, rows)
        self._index.add(_random(rows, WIDTH))

    def __call__(self, requests: int) -> None:
        self._index.search(_random(requests, WIDTH), self._wanted)


class PreRank:
    """A user tower, and a dot product with each candidate's cached vector."""

    def __init__(self, rows: int, candidates: int) -> None:
        self._tower = nn.Sequential(nn.Linear(_USER_FIELDS * WIDTH, 128), nn.ReLU(), nn.Linear(128, 2 * WIDTH))
        self._vectors = _random(rows, 2 * WIDTH)
        self._candidates = np.random.default_rng().permutation(rows)[:candidates]

    @torch.inference_mode()
    def __call__(self, requests: int) -> None:
        for user in self._tower(torch.ones(requests, _USER_FIELDS * WIDTH)).numpy():
            self._vectors[self._candidates] @ user


class Rank:
    """One transformer layer over the user's clicks, and a small network on each candidate."""

    def __init__(self, rows: int, candidates: int) -> None:
        self._items = nn.Embedding(rows, WIDTH)
        self._encoder = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, batch_first=True).eval()
        self._head = nn.Sequential(nn.Linear(WIDTH, 48), nn.ReLU(), nn.Linear(48, 1))
        self._clicks, self._candidates = (torch.randint(rows, [1, count]) for count in (RECENT_CLICKS, candidates))

    @torch.inference_mode()
    def __call__(self, requests: int) -> None:
        users = self._encoder(self._items(self._clicks.expand(requests, -1)))[:, -1:]
        self._head(users * self._items(self._candidates.expand(requests, -1)))


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng().standard_normal(shape, np.float32)
