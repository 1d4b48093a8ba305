"""Embedding tables whose training cost depends on the batch, and not on the size of the table."""

from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Bools, Floats, Ints
from recfunnel.components.features.fields import Bags
from recfunnel.components.kernels import kernel, prefetch_row

_AHEAD = 4

LOADING = ContextVar("loading", default=False)
"""True while a model is built only to take stored weights. Drawing a million random rows takes seconds."""


class Embedding(nn.Module):
    """Sums the weighted vectors of a bag. Row 0 is padding and is never read.

    It learns by row-wise Adagrad, through `step`, and not through a torch optimizer: autograd would build
    a gradient as large as the table, or sort every lookup, on each batch.
    """

    squares: Tensor

    def __init__(self, rows: int, width: int, std: float, slot_scales: Floats | float = 1.0) -> None:
        super().__init__()
        self._slot_scales = np.asarray(slot_scales, np.float32)
        self.weight = nn.Parameter(torch.empty(rows, width) if LOADING.get() else torch.randn(rows, width) * std)
        self.register_buffer("squares", torch.zeros(rows))
        self._pending: list[Ints] = []
        self._gradient = np.zeros((rows, width), np.float32)
        self._touched = np.zeros(rows, np.bool_)

    def forward(self, bags: Bags, slot_fields: Ints | None = None) -> Tensor:
        """[..., slots] to [..., width]; or, given the field of each slot, to [..., fields, width]."""
        *shape, slots = bags.numbers.shape
        groups = _one_group(slots) if slot_fields is None else slot_fields
        numbers = np.ascontiguousarray(bags.numbers, np.int32).reshape(-1, slots)
        weights = np.multiply(bags.weights, self._slot_scales, dtype=np.float32, order="C").reshape(-1, slots)
        shape += [] if slot_fields is None else [slot_fields[-1] + 1]
        if not torch.is_grad_enabled():
            return self.look_up(numbers, weights, groups, shape)
        sums: Tensor = _Lookup.apply(self.weight, self, numbers, weights, groups, shape)  # type: ignore[no-untyped-call]
        return sums

    def look_up(self, numbers: Ints, weights: Floats, groups: Ints, shape: list[int]) -> Tensor:
        table = self.weight.data.numpy()
        sums = np.zeros((len(numbers), groups[-1] + 1, table.shape[1]), np.float32)
        _gather(table, numbers, weights, groups, sums)
        return torch.from_numpy(sums.reshape(*shape, table.shape[1]))

    def accumulate(self, numbers: Ints, weights: Floats, groups: Ints, gradient: Tensor) -> None:
        slopes = gradient.float().contiguous().numpy().reshape(len(numbers), groups[-1] + 1, gradient.shape[-1])
        _scatter(self._gradient, self._touched, numbers, weights, groups, slopes)
        self._pending.append(numbers.ravel())

    def step(self, rate: float, damping: float, decay: float) -> None:
        """Move each row that has a gradient g by `rate · (g + decay · row) / sqrt(damping + Σ mean g²)`."""
        state = (self.weight.detach().numpy(), self.squares.numpy(), self._gradient, self._touched)
        while self._pending:
            _adagrad(*state, self._pending.pop(), rate, damping, decay)


@cache
def _one_group(slots: int) -> Ints:
    return np.zeros(slots, np.int64)


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, _weight: Tensor, table: Embedding, *lookup: Any) -> Tensor:
        ctx.table, ctx.lookup = table, lookup[:3]
        return table.look_up(*lookup)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, ...]:
        ctx.table.accumulate(*ctx.lookup, *gradients)
        return (None,) * 6


# The kernels index in full, because a view of a row costs more in reference counting than its arithmetic.


@kernel
def _gather(table: Floats, numbers: Ints, weights: Floats, groups: Ints, sums: Floats) -> None:
    for bag in range(numbers.shape[0]):
        prefetch_row(table, numbers[min(bag + _AHEAD, len(numbers) - 1), 0])  # The id's, which is the one far away.
        for slot in range(numbers.shape[1]):
            row, group, weight = numbers[bag, slot], groups[slot], weights[bag, slot]
            if row:
                for k in range(table.shape[1]):
                    sums[bag, group, k] += weight * table[row, k]


@kernel
def _scatter(table: Floats, touched: Bools, numbers: Ints, weights: Floats, groups: Ints, sums: Floats) -> None:
    for bag in range(numbers.shape[0]):
        for slot in range(numbers.shape[1]):
            row, group, weight = numbers[bag, slot], groups[slot], weights[bag, slot]
            if row and weight:
                touched[row] = True
                for k in range(table.shape[1]):
                    table[row, k] += weight * sums[bag, group, k]


@kernel
def _adagrad(
    table: Floats,
    squares: Floats,
    gradients: Floats,
    touched: Bools,
    rows: Ints,
    rate: float,
    damping: float,
    decay: float,
) -> None:
    for row in rows:
        if touched[row]:
            touched[row] = False
            square = np.float32(0)
            for k in range(table.shape[1]):
                square += gradients[row, k] * gradients[row, k]
            squares[row] += square / table.shape[1]
            step = np.float32(rate / np.sqrt(damping + squares[row]))
            kept = np.float32(np.maximum(1 - step * decay, 0))
            for k in range(table.shape[1]):
                table[row, k] = kept * table[row, k] - step * gradients[row, k]
            for k in range(table.shape[1]):
                gradients[row, k] = 0
