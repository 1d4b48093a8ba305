"""Causal self-attention over a user's clicks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.features.history import RECENT_CLICKS, Clicks
from recfunnel.components.learning.device import placed
from recfunnel.components.learning.losses import MASKED

_HEADS = 2
_DISTANCES = np.subtract.outer(np.arange(RECENT_CLICKS), np.arange(RECENT_CLICKS))


@dataclass(frozen=True)
class Tokens:
    """Rows of clicks, [rows, length]. Each user's run begins with item 0, which stands for "no click yet".

    `gaps` is the time from each click to the request that follows it. A row may hold several users'
    runs, and a token attends only to earlier ones of the same owner.
    """

    items: Ints
    gaps: Floats
    owners: Ints

    @classmethod
    def ending_now(cls, clicks: Clicks, now: Floats) -> Self:
        """One row for each request, whose last token is the one to read."""
        length = clicks.items.shape[1]
        is_own = np.arange(length) >= length - 1 - clicks.counts[:, None]
        return cls(clicks.items, np.diff(clicks.times, append=now[:, None]), is_own.astype(np.int32))


class Encoder(nn.Module):
    """Pre-norm transformer layers that know order through a learned bias for each distance."""

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self._dropout = dropout

    def forward(self, inputs: Tensor, owners: Ints, last_only: bool = False) -> Tensor:
        """[rows, length, width] to the same, or to [rows, 1, width] for the last token only."""
        length = owners.shape[1]
        distances = _DISTANCES[:length, :length]
        unseen = (owners[:, :, None] != owners[:, None, :]) | (distances < 0)
        mask = placed(unseen[:, None] * np.float32(MASKED))
        states = F.dropout(inputs, self._dropout, self.training)
        for depth, layer in enumerate(self.layers, start=1):
            asking = slice(-1, None) if last_only and depth == len(self.layers) else slice(None)
            states = layer(states, asking, mask[:, :, asking], placed(distances[asking]))
        normed: Tensor = self.norm(states)
        return normed


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.feed = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        # One head starts out near-sighted and the other far-sighted.
        self.distance_bias = nn.Parameter(
            -torch.outer(torch.linspace(1.5, 0.3, _HEADS), torch.arange(RECENT_CLICKS).log1p())
        )

    def forward(self, states: Tensor, asking: slice, mask: Tensor, distances: Tensor) -> Tensor:
        rows, length, width = states.shape
        projected = self.project(self.attention_norm(states)).view(rows, length, 3, _HEADS, width // _HEADS)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        logits = queries[:, :, asking] @ keys.mT * (width // _HEADS) ** -0.5
        attention = (logits + self.distance_bias[:, distances] + mask).softmax(dim=-1)
        states = states[:, asking] + self.merge((attention @ values).transpose(1, 2).flatten(2))
        updated: Tensor = states + self.feed(self.feed_norm(states))
        return updated
