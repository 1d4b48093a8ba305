"""Search for the largest dot products, with FAISS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch  # Before faiss, so that the two share its thread pool.

import faiss  # isort: skip

from recfunnel.components.arrays import Floats, Ints, chunks
from recfunnel.components.candidates import share_found
from recfunnel.components.selection import Selection

_TOP = 100
_LEAST_FETCHED, _LEAST_SHARE = 1000, 0.003  # From rounded vectors, whose order is right only roughly.
_WANTED_SHARE = 0.98
_TRAINING_ROWS = 20_000
_CHUNK = 65_536


@dataclass(frozen=True)
class Index:
    """Finds row numbers. It holds some rows of a table of vectors."""

    searcher: faiss.Index

    def __len__(self) -> int:
        return int(self.searcher.ntotal)

    @classmethod
    def build(cls, vectors: Floats, items: Ints, users: Floats, exact_up_to: int) -> Self:
        is_small = len(items) <= max(exact_up_to, _LEAST_FETCHED)
        return cls.exact(vectors, items) if is_small else cls.approximate(vectors, items, users)

    @classmethod
    def exact(cls, vectors: Floats, items: Ints) -> Self:
        return cls._of(vectors, items, "Flat", vectors.shape[1])

    @classmethod
    def approximate(cls, vectors: Floats, items: Ints, users: Floats) -> Self:
        """The quickest coding that keeps nearly all the exact top of the sample `users`.

        Every item is scanned, at 2 bits a dimension. An inverted file would save a third of a millisecond in a
        million items, but a filter could empty the lists that it probes.
        """
        truth, width = _exact_top(vectors, items, users), vectors.shape[1]
        half = (width + 1) // 2
        for coding, padded_width in [(f"PQ{half}x4fs", 2 * half), (f"PQ{width}x4fs", width), ("SQ8", width)]:
            index = cls._of(vectors, items, coding, padded_width)
            if share_found(truth, index.search(users, _TOP)) >= _WANTED_SHARE:
                break
        return index

    @classmethod
    def _of(cls, vectors: Floats, items: Ints, coding: str, width: int) -> Self:
        searcher = faiss.index_factory(width, f"IDMap,{coding}", faiss.METRIC_INNER_PRODUCT)
        # Items whose own term is high fill most of any top. Scanned first, they soon raise the bar for the rest.
        items = items[np.argsort(-vectors[items, 0], kind="stable")]
        if not searcher.is_trained:  # And they are coded most closely.
            sample = items[np.unique(np.geomspace(1, len(items), _TRAINING_ROWS).astype(int)) - 1]
            searcher.train(_widened(vectors[sample], width))
        for part in chunks(items, _CHUNK):
            searcher.add_with_ids(_widened(vectors[part], width), part.astype(np.int64))
        return cls(searcher)

    def search(self, users: Floats, count: int, only: Selection | None = None) -> Ints:
        """At least the best `count` row numbers for each user, roughly best first. Row 0 fills what is missing."""
        if not len(self):
            return np.zeros((len(users), 1), np.int32)
        if self.searcher.sa_code_size() < 4 * self.searcher.d:
            count = max(count, _LEAST_FETCHED, int(_LEAST_SHARE * (only.count if only else len(self))))
        parameters = None if only is None else _restricted_to(only)
        _, found = self.searcher.search(_widened(users, self.searcher.d), min(count, len(self)), params=parameters)
        return np.maximum(found, 0, dtype=np.int32, casting="unsafe")

    def save(self, path: Path) -> None:
        faiss.write_index(self.searcher, str(path))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC))


def _exact_top(vectors: Floats, items: Ints, users: Floats) -> Ints:
    """A part at a time, where an exact index would copy all the vectors."""
    best = faiss.ResultHeap(len(users), _TOP, keep_max=True)
    for part in chunks(items, _CHUNK // 8):
        scores = torch.from_numpy(users) @ torch.from_numpy(vectors[part]).T
        best.add_result_subset(np.arange(len(users)), scores.numpy(), part)
    best.finalize()
    return best.I


def _restricted_to(only: Selection) -> faiss.SearchParameters:
    # These forms keep the bits alive, and FAISS's stubs lack them.
    return faiss.SearchParameters(sel=faiss.IDSelectorBitmap(only.bits))  # type: ignore[call-arg, arg-type]


def _widened(vectors: Floats, width: int) -> Floats:
    """Zeros in front, so that in a code for pairs the first term, which varies most, has its bits to itself."""
    missing = width - vectors.shape[1]
    return np.hstack([np.zeros((len(vectors), missing), np.float32), vectors]) if missing else vectors
