"""Search for the largest dot products, with FAISS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch  # noqa: F401  (loaded before faiss, so that the two share its thread pool)

import faiss  # isort: skip

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.candidates import share_found

_TOP = 100
_FETCHED = 1000
_WANTED_SHARE = 0.97


@dataclass(frozen=True)
class Index:
    """Finds row numbers. It holds some rows of a table of vectors."""

    searcher: faiss.Index

    def __len__(self) -> int:
        return int(self.searcher.ntotal)

    @classmethod
    def build(cls, vectors: Floats, items: Ints, users: Floats, exact_up_to: int) -> Self:
        return cls.exact(vectors, items) if len(items) <= exact_up_to else cls.approximate(vectors, items, users)

    @classmethod
    def exact(cls, vectors: Floats, items: Ints) -> Self:
        searcher = faiss.IndexIDMap(faiss.IndexFlatIP(vectors.shape[1]))
        searcher.add_with_ids(vectors[items], items.astype(np.int64))
        return cls(searcher)

    @classmethod
    def approximate(cls, vectors: Floats, items: Ints, users: Floats) -> Self:
        """An inverted file that probes as few lists as keep nearly all the exact top of the sample `users`."""
        lists = max(int(np.sqrt(len(items))), 1)
        searcher = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
        inverted = faiss.extract_index_ivf(searcher)
        inverted.cp.min_points_per_centroid, inverted.cp.max_points_per_centroid = 1, 64
        searcher.train(vectors[items])
        searcher.add_with_ids(vectors[items], items.astype(np.int64))
        index, truth = cls(searcher), cls.exact(vectors, items).search(users, _TOP)
        while inverted.nprobe < lists and share_found(truth, index._probe(users, _FETCHED)) < _WANTED_SHARE:
            inverted.nprobe = min(inverted.nprobe * 3 // 2 + 1, lists)
        return index

    def search(self, users: Floats, count: int) -> Ints:
        """[users, min(count, len(self))] row numbers, best first. An empty index finds row 0."""
        if not len(self):
            return np.zeros((len(users), 1), np.int32)
        found = self._probe(users, count)
        if (short := found[:, -1] < 0).any():
            everywhere = faiss.SearchParametersIVF()
            everywhere.nprobe = faiss.extract_index_ivf(self.searcher).nlist
            found[short] = self._probe(users[short], count, everywhere)
        return found

    def _probe(self, users: Floats, count: int, parameters: faiss.SearchParameters | None = None) -> Ints:
        _, found = self.searcher.search(users, min(count, len(self)), params=parameters)
        return found.astype(np.int32)

    def save(self, path: Path) -> None:
        faiss.write_index(self.searcher, str(path))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC))
