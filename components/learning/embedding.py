"""Embedding tables whose training cost depends on the batch, and not on the size of the table."""

from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.features.fields import Bags
from recfunnel.components.kernels import kernel
from recfunnel.components.learning.primitives import compiled, portable

LOADING = ContextVar("loading", default=False)
"""True while a model is built only to take stored weights. Drawing a million random rows takes seconds."""


class Embedding(nn.Module):
    """Sums the weighted vectors of a bag. Row 0 is padding and adds nothing.

    It learns by row-wise Adagrad, through `step`, and not through a torch optimizer: autograd would build
    a gradient as large as the table, or sort every lookup, on each batch.
    """

    squares: Tensor

    def __init__(self, rows: int, width: int, std: float, slot_scales: Floats | float = 1.0) -> None:
        super().__init__()
        self._slot_scales = np.asarray(slot_scales, np.float32)
        self.weight = nn.Parameter(torch.empty(rows, width) if LOADING.get() else torch.randn(rows, width).mul_(std))
        self.register_buffer("squares", torch.zeros(rows))
        self._pending: list[tuple[Ints, Floats, Ints, Tensor]] = []  # Lookups, each with its gradient.
        self._places = np.zeros(rows, np.int32)  # Of the rows in a gradient, while it is summed.

    def forward(self, bags: Bags, slot_fields: Ints | None = None) -> Tensor:
        """[..., slots] to [..., width]; or, given the field of each slot, to [..., fields, width]."""
        *shape, slots = bags.numbers.shape
        groups = _one_group(slots) if slot_fields is None else slot_fields
        numbers = np.ascontiguousarray(bags.numbers, np.int32).reshape(-1, slots)
        weights = np.multiply(bags.weights, self._slot_scales, dtype=np.float32, order="C").reshape(-1, slots)
        shape += [] if slot_fields is None else [slot_fields[-1] + 1]
        table = self.weight.data
        sums: Tensor = (compiled if table.is_cpu else portable).gather(table, numbers, weights, groups, shape)
        if torch.is_grad_enabled():
            sums = _Noted.apply(self.weight, sums, self._pending, numbers, weights, groups)
        return sums

    def add_gradient(self, rows: Ints, gradients: Tensor) -> None:
        self._pending.append((rows[:, None], np.ones((len(rows), 1), np.float32), _one_group(1), gradients))

    def pop_gradient(self) -> tuple[Ints, Tensor]:
        """The distinct rows that have one, and theirs: [rows, width]."""
        table, lookups = self.weight.data, self._pending.copy()
        self._pending.clear()
        rows, count = np.empty(sum(numbers.size for numbers, *_ in lookups), np.int32), 0
        places = [np.zeros_like(numbers) for numbers, *_ in lookups]
        for (numbers, weights, *_), found in zip(lookups, places, strict=True):
            count = _find_places(numbers, weights, self._places, rows, count, found)
        self._places[rows[:count]] = 0
        sums = table.new_zeros(1 + count, table.shape[1])
        for (_, weights, groups, slopes), found in zip(lookups, places, strict=True):
            (compiled if table.is_cpu else portable).scatter(sums, found, weights, groups, slopes)
        return rows[:count], sums[1:]

    def step(self, rate: float, damping: float, decay: float) -> None:
        table, (rows, gradients) = self.weight.data, self.pop_gradient()
        (compiled if table.is_cpu else portable).adagrad(table, self.squares, rows, gradients, rate, damping, decay)


@cache
def _one_group(slots: int) -> Ints:
    return np.zeros(slots, np.int64)


class _Noted(torch.autograd.Function):
    """Passes a lookup's sums on, and notes their gradient in a list in place of handing it to the table."""

    @staticmethod
    def forward(ctx: Any, _table: Tensor, sums: Tensor, pending: list[Any], *lookup: Any) -> Tensor:
        ctx.pending, ctx.lookup = pending, lookup
        return sums

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, ...]:
        ctx.pending.append((*ctx.lookup, *gradients))
        return (None,) * 6


@kernel
def _find_places(numbers: Ints, weights: Floats, places: Ints, rows: Ints, count: int, found: Ints) -> int:
    """Gives each row that is new to `places` the next place, counting from 1, and returns the last."""
    for bag in range(numbers.shape[0]):
        for slot in range(numbers.shape[1]):
            row = numbers[bag, slot]
            if row and weights[bag, slot]:
                if not places[row]:
                    rows[count] = row
                    count += 1
                    places[row] = count
                found[bag, slot] = places[row]
    return count
