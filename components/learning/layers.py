"""Small building blocks."""

from itertools import pairwise
from typing import Literal

import numpy as np
from torch import Tensor, nn

from recfunnel.components.arrays import Bools, Floats
from recfunnel.components.learning.device import placed


def mlp(*widths: int, silent: bool = False) -> nn.Sequential:
    """Linear layers with ReLU between them. A `silent` one starts out answering 0, to add to a trained score."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    last = nn.Linear(widths[-2], widths[-1])
    if silent:
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
    return nn.Sequential(*layers, last)


def tensor(values: Floats | Bools) -> Tensor:
    return placed(values.astype(np.float32, copy=False))


def pair_interactions(fields: Tensor) -> Tensor:
    """Σ over i < j of v_i · v_j, in linear time: ½ sum((Σ v)² - Σ v²). [..., fields, width] to [...]."""
    return 0.5 * (fields.sum(dim=-2).square().sum(dim=-1) - fields.square().sum(dim=(-2, -1)))


class SqueezeExcite(nn.Module):
    """SENet: a weight for each field, from the mean of every field's vector. It starts out at 1."""

    def __init__(self, fields: int, gate: Literal["sigmoid", "relu"]) -> None:
        super().__init__()
        self._gate = gate
        self.layers = mlp(fields, max(fields // 2, 4), fields, silent=True)

    def forward(self, fields: Tensor) -> Tensor:
        """[..., fields, width] to [..., fields, 1]."""
        logits: Tensor = self.layers(fields.mean(dim=-1) * fields.shape[-1] ** 0.5).unsqueeze(-1)
        return 2 * logits.sigmoid() if self._gate == "sigmoid" else (1 + logits).relu()
