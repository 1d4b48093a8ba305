"""Small building blocks."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats
from recfunnel.components.features.fields import Bags


def mlp(*widths: int, dropout: float = 0.0, silent: bool = False) -> nn.Sequential:
    """Linear layers with ReLU between them. A `silent` one starts out answering 0, to add to a trained score."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), *([nn.Dropout(dropout)] if dropout else [])]
    last = nn.Linear(*widths[-2:])
    if silent:
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
    return nn.Sequential(*layers, last)


def tensor(values: Floats) -> Tensor:
    return torch.from_numpy(values.astype(np.float32, copy=False))


def drop_features(bags: Bags, share: float | Floats) -> Bags:
    """Leave features out at random. `share` may differ by slot."""
    return Bags(bags.numbers * (torch.rand(bags.numbers.shape).numpy() >= share), bags.weights)


def pair_interactions(fields: Tensor) -> Tensor:
    """Σ over i < j of v_i · v_j, in linear time: ½ sum((Σ v)² - Σ v²). [..., fields, width] to [...]."""
    return 0.5 * (fields.sum(dim=-2).square().sum(dim=-1) - fields.square().sum(dim=(-2, -1)))
