"""For the CPU. The kernels index in full, as a view of a row costs more in reference counting than its arithmetic."""

import numpy as np
import torch
from torch import Tensor

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.kernels import kernel, prefetch_row

_AHEAD = 4


def gather(table: Tensor, numbers: Ints, weights: Floats, groups: Ints, shape: list[int]) -> Tensor:
    """The weighted sum of the rows in each group of each bag, as [*shape, width]. Row 0 adds nothing."""
    rows = table.numpy()
    sums = np.zeros((len(numbers), groups[-1] + 1, rows.shape[1]), np.float32)
    _gather(rows, numbers, weights, groups, sums)
    return torch.from_numpy(sums.reshape(*shape, rows.shape[1]))


def scatter(table: Tensor, numbers: Ints, weights: Floats, groups: Ints, sums: Tensor) -> None:
    """The transpose of `gather`, added to `table`."""
    by_group = sums.contiguous().numpy().reshape(len(numbers), groups[-1] + 1, table.shape[1])
    _scatter(table.numpy(), numbers, weights, groups, by_group)


def adagrad(
    table: Tensor, squares: Tensor, rows: Ints, gradients: Tensor, rate: float, damping: float, decay: float
) -> None:
    """Move each of the distinct `rows` by `rate · (g + decay · row) / sqrt(damping + Σ mean g²)`."""
    _adagrad(table.numpy(), squares.numpy(), rows, gradients.numpy(), rate, damping, decay)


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
def _scatter(table: Floats, numbers: Ints, weights: Floats, groups: Ints, sums: Floats) -> None:
    for bag in range(numbers.shape[0]):
        for slot in range(numbers.shape[1]):
            row, group, weight = numbers[bag, slot], groups[slot], weights[bag, slot]
            if row:
                for k in range(table.shape[1]):
                    table[row, k] += weight * sums[bag, group, k]


@kernel
def _adagrad(
    table: Floats, squares: Floats, rows: Ints, gradients: Floats, rate: float, damping: float, decay: float
) -> None:
    for place, row in enumerate(rows):
        prefetch_row(table, rows[min(place + _AHEAD, len(rows) - 1)])
        square = np.float32(0)
        for k in range(table.shape[1]):
            square += gradients[place, k] * gradients[place, k]
        squares[row] += square / table.shape[1]
        step = np.float32(rate / np.sqrt(damping + squares[row]))
        kept = np.float32(np.maximum(1 - step * decay, 0))
        for k in range(table.shape[1]):
            table[row, k] = kept * table[row, k] - step * gradients[place, k]
