"""The items that pass a filter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recfunnel.components.arrays import Bools, Bytes, Ints


@dataclass(frozen=True)
class Selection:
    """`mask` is indexed by item number. Each other form is made when it is first needed."""

    mask: Bools

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def numbers(self) -> Ints:
        return np.flatnonzero(self.mask).astype(np.int32)

    @cached_property
    def bits(self) -> Bytes:
        return np.packbits(self.mask, bitorder="little")
