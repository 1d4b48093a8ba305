"""Ids are strings outside and dense numbers inside."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components.arrays import Bytes, Ints, Stored
from recfunnel.components.kernels import kernel, prefetch_row

UNKNOWN = 0
_CHUNK = 1_000_000
_AHEAD = 8
# FNV-1a, whose last bytes reach the high bits only through one more product.
_FNV_START, _FNV_PRIME, _GOLDEN = map(np.uint64, (0xCBF29CE484222325, 0x100000001B3, 0x9E3779B97F4A7C15))


@dataclass(frozen=True)
class IdTable(Stored):
    """A hash table in three arrays, so that processes can map one copy of it.

    Id n is the UTF-8 of `text[offsets[n - 1]:offsets[n]]`. Each of the `slots` holds a number, or `UNKNOWN`.
    """

    text: Bytes
    offsets: Ints
    slots: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def of(cls, ids: pl.Series) -> Self:
        table = cls(*_packed_column(ids), np.zeros(2 << len(ids).bit_length(), np.int32))
        _fill_slots(table.text, table.offsets, table.slots)
        return table

    def numbers(self, ids: Sequence[object] | pl.Series) -> Ints:
        numbers = np.empty(len(ids), np.int32)
        for start in range(0, len(ids), _CHUNK):
            part = ids[start : start + _CHUNK]
            asked = _packed_column(part) if isinstance(part, pl.Series) else _packed_list(part)
            _look_up(self.text, self.offsets, self.slots, *asked, numbers[start:])
        return numbers


class Vocabulary:
    """Numbers its distinct ids from 1. `UNKNOWN` stands for any other id and for an empty one, and pads arrays."""

    def __init__(self, ids: Sequence[str] | pl.Series | IdTable) -> None:
        self.table = ids if isinstance(ids, IdTable) else IdTable.of(pl.Series(values=ids, dtype=pl.String))
        self._added_ids: list[str] = []
        self._added_numbers: dict[str | None, int] = {}

    def __len__(self) -> int:
        """The count of numbers, `UNKNOWN` included."""
        return 1 + len(self.table) + len(self._added_ids)

    def numbers(self, ids: Iterable[str | None]) -> Ints:
        """A Polars column is read as it lies, with no Python object for a row."""
        asked = ids if isinstance(ids, pl.Series) else list(ids)
        numbers = self.table.numbers(asked)
        if self._added_ids:
            for place in np.flatnonzero(numbers == UNKNOWN).tolist():
                numbers[place] = self._added_numbers.get(asked[place], UNKNOWN)
        return numbers

    def add(self, ids: Sequence[str]) -> Ints:
        """`numbers`, with the next free ones for new ids."""
        for id_, number in zip(ids, self.table.numbers(ids).tolist(), strict=True):
            if number == UNKNOWN and self._added_numbers.setdefault(id_, len(self)) == len(self):
                self._added_ids.append(id_)
        return self.numbers(ids)

    def spellings(self, id_: str) -> list[str]:
        """All that mean the same as `id_`."""
        return [id_]

    def ids(self, numbers: Ints) -> list[str]:
        text, offsets, stored = self.table.text.data, self.table.offsets.data, len(self.table)
        return [
            self._added_ids[n - stored - 1] if n > stored else str(text[offsets[n - 1] : offsets[n]], "utf-8")
            for n in numbers.tolist()
        ]


def _packed_column(ids: pl.Series) -> tuple[Bytes, Ints]:
    texts = ids.cast(pl.String).fill_null("")
    ends = texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64)
    return np.frombuffer(bytearray(texts.str.join().cast(pl.Binary).item()), np.uint8), np.append(0, ends)


def _packed_list(ids: Sequence[object]) -> tuple[Bytes, Ints]:
    texts = [id_.encode("utf-8", "surrogatepass") if isinstance(id_, str) else b"" for id_ in ids]
    offsets = np.fromiter(accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1)
    return np.frombuffer(bytearray().join(texts), np.uint8), offsets


@kernel
def _fill_slots(text: Bytes, offsets: Ints, slots: Ints) -> None:
    """The ids are distinct, so each takes the first free slot."""
    for row, slot in enumerate(_first_slots(text, offsets, len(slots))):
        if offsets[row + 1] > offsets[row]:
            while slots[slot] != UNKNOWN:
                slot = (slot + 1) & (len(slots) - 1)
            slots[slot] = row + 1


@kernel
def _look_up(text: Bytes, offsets: Ints, slots: Ints, asked: Bytes, bounds: Ints, numbers: Ints) -> None:
    first_slots, last = _first_slots(asked, bounds, len(slots)), len(bounds) - 2
    for row, slot in enumerate(first_slots):
        # An id takes three reads from afar, each of which says where the next is.
        prefetch_row(slots, first_slots[min(row + 3 * _AHEAD, last)])
        prefetch_row(offsets, slots[first_slots[min(row + 2 * _AHEAD, last)]])
        prefetch_row(text, offsets[slots[first_slots[min(row + _AHEAD, last)]]])
        start, length = bounds[row], bounds[row + 1] - bounds[row]
        while slots[slot] != UNKNOWN:
            first, same = offsets[slots[slot] - 1], 0
            if offsets[slots[slot]] - first == length:
                while same < length and asked[start + same] == text[first + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        numbers[row] = slots[slot]


@kernel
def _first_slots(text: Bytes, offsets: Ints, slot_count: int) -> Ints:
    """Where the search for each id begins."""
    slots = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(slots)):
        code = _FNV_START
        for place in range(offsets[row], offsets[row + 1]):
            code = (code ^ text[place]) * _FNV_PRIME
        slots[row] = np.int64(code * _GOLDEN >> np.uint64(33)) & (slot_count - 1)
    return slots
