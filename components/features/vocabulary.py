"""Ids are strings outside and dense numbers inside."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np

from recfunnel.components.arrays import Ints

UNKNOWN = 0


class Vocabulary:
    """Numbers its ids from 1. `UNKNOWN` stands for any other id, and pads arrays."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = ["", *ids]

    def __len__(self) -> int:
        """The count of numbers, `UNKNOWN` included."""
        return len(self._ids)

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return dict(zip(self._ids[1:], range(1, len(self)), strict=True))

    def numbers(self, ids: Iterable[str | None]) -> Ints:
        return np.fromiter(map(self._numbers.get, ids, repeat(UNKNOWN)), np.int32)

    def add(self, ids: Sequence[str]) -> Ints:
        """`numbers`, with the next free ones for new ids."""
        for id_ in ids:
            if self._numbers.setdefault(id_, len(self)) == len(self):
                self._ids.append(id_)
        return self.numbers(ids)

    def ids(self, numbers: Ints) -> list[str]:
        return [self._ids[number] for number in numbers.tolist()]
