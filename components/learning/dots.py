"""Dot products with chosen rows of a table, without copying the rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.kernels import kernel, prefetch_row, widened
from recfunnel.components.learning.primitives import portable

_AHEAD = 8


def dots(users: Floats, table: Floats, rows: Ints) -> Floats:
    """`out[r, c] = users[r] · table[rows[r, c]]`"""
    products = np.empty(rows.shape, np.float32)
    stored: Any = table.view(np.uint16) if table.dtype == np.float16 else table
    _forward(np.ascontiguousarray(users), stored, np.ascontiguousarray(rows, np.int32), products)
    return products


def trainable_dots(users: Tensor, table: Tensor, rows: Ints) -> Tensor:
    """`dots`, with gradients."""
    if not table.is_cpu:
        return portable.dots(users, table, rows)
    if not torch.is_grad_enabled():
        return torch.from_numpy(dots(users.numpy(force=True), table.contiguous().numpy(force=True), rows))
    inputs = users.contiguous(), table.contiguous(), np.ascontiguousarray(rows, np.int32)
    products: Tensor = _Dots.apply(*inputs)
    return products


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, users: Tensor, table: Tensor, rows: Ints) -> Tensor:
        ctx.inputs = (users.detach().numpy(), table.detach().numpy(), rows)
        return torch.from_numpy(dots(*ctx.inputs))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        users, table, rows = ctx.inputs
        to_users, to_table = np.zeros_like(users), np.zeros_like(table)
        _backward(users, table, rows, gradients[0].contiguous().numpy(), to_users, to_table)
        return torch.from_numpy(to_users), torch.from_numpy(to_table), None


@kernel
def _forward(users: Floats, table: Floats, rows: Ints, products: Floats) -> None:
    for request in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            prefetch_row(table, rows[request, min(column + _AHEAD, rows.shape[1] - 1)])
            row, total = rows[request, column], np.float32(0)
            for k in range(users.shape[1]):
                total += users[request, k] * widened(table[row, k])
            products[request, column] = total


@kernel
def _backward(users: Floats, table: Floats, rows: Ints, gradient: Floats, to_users: Floats, to_table: Floats) -> None:
    for request in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            row, slope = rows[request, column], gradient[request, column]
            for k in range(users.shape[1]):
                to_users[request, k] += slope * table[row, k]
            for k in range(users.shape[1]):
                to_table[row, k] += slope * users[request, k]
