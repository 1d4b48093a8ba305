"""Array types, and records of arrays that are stored as memory-mapped files."""

import math
import mmap
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, get_type_hints

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Stored:
    """A record whose fields are arrays or other such records."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Stored):
                value.save(folder / field.name)
            else:
                np.save(folder / f"{field.name}.npy", value)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def load_field(name: str, kind: Any) -> Any:
            if isinstance(kind, type) and issubclass(kind, Stored):
                return kind.load(folder / name)
            return map_array(folder / f"{name}.npy")

        return cls(**{name: load_field(name, kind) for name, kind in get_type_hints(cls).items()})


def map_array(path: Path) -> NDArray[Any]:
    """Copy-on-write, because torch and numba treat read-only arrays as another type."""
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)  # `np.load` would leave out the room.
        return np.ndarray(shape, dtype, mapping, file.tell(), order="F" if is_fortran else "C")


def leave_room(path: Path, share: float) -> None:
    """Zeros after a saved array, for `with_room`. They take no space on most disks, and NumPy ignores them."""
    os.truncate(path, int(path.stat().st_size * (1 + share)))


def with_room(array: NDArray[Any], rows: int, axis: int = 0) -> NDArray[Any]:
    """Filled up with zeros to `rows` rows. Within the room that its file has, a mapped array is not copied.

    Any axes before `axis` have length 1.
    """
    shape, mapping = (*array.shape[:axis], rows, *array.shape[axis + 1 :]), array.base
    if isinstance(mapping, mmap.mmap) and array.flags.c_contiguous:
        start = array.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
        if start + math.prod(shape) * array.itemsize <= len(mapping):
            return np.ndarray(shape, array.dtype, mapping, start)
    return np.pad(array, [(0, new - old) for new, old in zip(shape, array.shape, strict=True)])


def save_table(table: pl.DataFrame, path: Path) -> None:
    """As one uncompressed batch, so that it can be mapped and its rows gathered without a copy."""
    table.rechunk().write_ipc(path, record_batch_size=max(len(table), 1))


def map_table(path: Path) -> pl.DataFrame:
    return pl.DataFrame(pa.ipc.open_file(pa.memory_map(str(path))).read_all())  # Polars's own reader copies.


def spans(starts: Ints, ends: Ints) -> Ints:
    """All of `range(start, end)` for each pair, joined."""
    lengths = ends - starts
    indices: Ints = np.arange(lengths.sum()) + np.repeat(ends - np.cumsum(lengths), lengths)
    return indices


def offsets_of(groups: Ints, count: int) -> Ints:
    """Where each of `count` groups begins, and the last one ends, once `groups` is sorted."""
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])


def padded(values: NDArray[Any], lengths: Ints, fill: int = 0) -> NDArray[Any]:
    """Cut `values` into rows of the given lengths, filled up on the right. It has at least one column."""
    present = np.arange(lengths.max(initial=1)) < lengths[:, None]
    rows = np.full(present.shape, fill, values.dtype)
    rows[present] = values
    return rows


def for_each_row(items: Ints, rows: int) -> Ints:
    """[rows, items], with at least one column."""
    return np.tile(items if len(items) else np.zeros(1, np.int32), (rows, 1))


def chunks(indices: Ints, size: int) -> list[Ints]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def stacked(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Rows of all parts, filled up with zeros to the widest."""
    width = max(part.shape[1] for part in parts)
    return np.vstack([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts])


class PairSet:
    """A set of (user, item) numbers, or of the reverse."""

    def __init__(self, users: Ints, items: Ints) -> None:
        # Asked for counts, NumPy sorts. Its hashing is many times slower on millions of keys.
        self._keys: Ints = np.unique(users.astype(np.int64) << 32 | items, return_counts=True)[0]

    def counts(self, users: Ints) -> Ints:
        """How many items each of `users` has."""
        first = users.astype(np.int64) << 32
        return self._keys.searchsorted(first + (1 << 32)) - self._keys.searchsorted(first)

    def contains(self, users: Ints, items: Ints) -> Bools:
        """`items` has a row for each of `users`."""
        keys = users.astype(np.int64)[:, None] << 32 | items
        return self._keys.searchsorted(keys, side="right") > self._keys.searchsorted(keys)
