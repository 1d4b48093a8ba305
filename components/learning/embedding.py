"""Embedding tables whose training cost depends on the batch, and not on the size of the table."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Bools, Floats, Ints
from recfunnel.components.features.fields import Bags
from recfunnel.components.kernels import kernel


class Embedding(nn.Module):
    """Sums the weighted vectors of a bag. Row 0 is padding and is never read.

    It learns by row-wise Adagrad, through `step`, and not through a torch optimizer: autograd would build
    a gradient as large as the table, or sort every lookup, on each batch.
    """

    squares: Tensor

    def __init__(self, rows: int, width: int, std: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(rows, width) * std)
        self.register_buffer("squares", torch.zeros(rows))
        self._pending: list[Ints] = []
        self._gradient = np.zeros((rows, width), np.float32)
        self._touched = np.zeros(rows, np.bool_)

    def forward(self, bags: Bags, slot_fields: Ints | None = None) -> Tensor:
        """[..., slots] to [..., width]; or, given the field of each slot, to [..., fields, width]."""
        *shape, slots = bags.numbers.shape
        groups = np.zeros(slots, np.int64) if slot_fields is None else slot_fields
        numbers = np.ascontiguousarray(bags.numbers, np.int32).reshape(-1, slots)
        weights = np.ascontiguousarray(bags.weights, np.float32).reshape(-1, slots)
        if torch.is_grad_enabled():
            sums: Tensor = _Lookup.apply(self.weight, self, numbers, weights, groups)
        else:
            sums = self.look_up(numbers, weights, groups)
        return sums.view(*shape, *sums.shape[2 if slot_fields is None else 1 :])

    def look_up(self, numbers: Ints, weights: Floats, groups: Ints) -> Tensor:
        table = self.weight.detach().numpy()
        sums = np.zeros((len(numbers), groups[-1] + 1, table.shape[1]), np.float32)
        _gather(table, numbers, weights, groups, sums)
        return torch.from_numpy(sums)

    def accumulate(self, numbers: Ints, weights: Floats, groups: Ints, gradient: Tensor) -> None:
        _scatter(
            self._gradient, self._touched, numbers, weights, groups, gradient.float().contiguous().numpy()
        )
        self._pending.append(numbers.ravel())

    def step(self, rate: float, damping: float, decay: float) -> None:
        """Move each row that has a gradient g by `rate · (g + decay · row) / sqrt(damping + Σ mean g²)`."""
        state = (self.weight.detach().numpy(), self.squares.numpy(), self._gradient, self._touched)
        while self._pending:
            _adagrad(*state, self._pending.pop(), rate, damping, decay)


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, _weight: Tensor, table: Embedding, numbers: Ints, weights: Floats, groups: Ints
    ) -> Tensor:
        ctx.table, ctx.lookup = table, (numbers, weights, groups)
        return table.look_up(*ctx.lookup)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, ...]:
        ctx.table.accumulate(*ctx.lookup, *gradients)
        return (None,) * 5


@kernel
def _gather(table: Floats, numbers: Ints, weights: Floats, groups: Ints, sums: Floats) -> None:
    for bag in range(numbers.shape[0]):
        for slot in range(numbers.shape[1]):
            if numbers[bag, slot]:
                row, total, weight = table[numbers[bag, slot]], sums[bag, groups[slot]], weights[bag, slot]
                for k in range(len(row)):
                    total[k] += weight * row[k]


@kernel
def _scatter(
    table: Floats, touched: Bools, numbers: Ints, weights: Floats, groups: Ints, sums: Floats
) -> None:
    for bag in range(numbers.shape[0]):
        for slot in range(numbers.shape[1]):
            if numbers[bag, slot] and weights[bag, slot]:
                touched[numbers[bag, slot]] = True
                row, total, weight = table[numbers[bag, slot]], sums[bag, groups[slot]], weights[bag, slot]
                for k in range(len(row)):
                    row[k] += weight * total[k]


@kernel
def _adagrad(
    table: Floats,
    squares: Floats,
    gradients: Floats,
    touched: Bools,
    numbers: Ints,
    rate: float,
    damping: float,
    decay: float,
) -> None:
    for number in numbers:
        if touched[number]:
            touched[number] = False
            row, gradient = table[number], gradients[number]
            square = np.float32(0)
            for k in range(len(row)):
                square += gradient[k] * gradient[k]
            squares[number] += square / len(row)
            step = np.float32(rate / np.sqrt(damping + squares[number]))
            kept = np.float32(max(1 - step * decay, 0))
            for k in range(len(row)):
                row[k] = kept * row[k] - step * gradient[k]
                gradient[k] = 0
