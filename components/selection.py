"""The items that pass a filter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from recfunnel.components.arrays import Bools, Ints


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
    def bits(self) -> NDArray[np.uint8]:
        return np.packbits(self.mask, bitorder="little")
