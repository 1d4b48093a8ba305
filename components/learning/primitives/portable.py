"""For any device. Each function gives what its namesake among the kernels does."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.learning.device import placed


def gather(table: Tensor, numbers: Ints, weights: Floats, groups: Ints, shape: list[int]) -> Tensor:
    firsts = groups.searchsorted(np.arange(groups[-1] + 1))
    offsets = (np.arange(0, numbers.size, len(groups))[:, None] + firsts).astype(numbers.dtype)
    rows, starts, scales = (placed(part.ravel()) for part in (numbers, offsets, weights * (numbers > 0)))
    return F.embedding_bag(rows, table, starts, mode="sum", per_sample_weights=scales).view(*shape, table.shape[1])


def scatter(table: Tensor, numbers: Ints, weights: Floats, groups: Ints, sums: Tensor) -> None:
    by_slot = sums.reshape(len(numbers), groups[-1] + 1, table.shape[1]).index_select(1, placed(groups))
    by_slot *= placed(weights * (numbers > 0))[..., None]
    table.index_add_(0, placed(numbers.ravel()), by_slot.flatten(0, 1))


def adagrad(
    table: Tensor, squares: Tensor, rows: Ints, gradients: Tensor, rate: float, damping: float, decay: float
) -> None:
    moved = placed(rows)
    squares.index_add_(0, moved, gradients.square().mean(dim=1))
    steps = rate * (damping + squares[moved, None]).rsqrt()
    table[moved] = (1 - steps * decay).relu() * table[moved] - steps * gradients


def dots(users: Tensor, table: Tensor, rows: Ints) -> Tensor:
    chosen = table.index_select(0, placed(rows.ravel())).view(*rows.shape, table.shape[1])
    return (chosen * users[:, None]).sum(dim=2)
