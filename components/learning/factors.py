"""The two sides of a factorization machine, which all three stages are built on."""

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.features.fields import Bags, Layout
from recfunnel.components.features.history import RECENT_CLICKS
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.kernels import kernel
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.layers import pair_interactions, tensor

_HISTORY_DROPOUT = 0.15


class ItemFactors(nn.Module):
    """An item as `[Σ w + pairs among its fields + trend terms, Σ v]`, to be met by a user's `[1, Σ v]`."""

    def __init__(self, layout: Layout, width: int, pairs: bool = True) -> None:
        super().__init__()
        self._pairs, self._slot_fields = pairs, layout.slot_fields
        self.latent = Embedding(layout.size, width, std=0.02, slot_scales=slot_scales(layout))
        self.linear = Embedding(layout.size, 1, std=0, slot_scales=2)
        # Starting from recent popularity leaves the ids to learn only what it misses.
        self.trend = nn.Parameter(torch.tensor([0.6 * name.startswith("clicks") for name in TRENDS]))

    def fields(self, features: Bags) -> Tensor:
        """[..., fields, width]"""
        return self.latent.forward(features, self._slot_fields)

    def forward(self, features: Bags, trends: Floats | None = None) -> Tensor:
        """[..., 1 + width]. Without `trends`, the caller adds `trend_terms`."""
        own = self.linear.forward(features)
        if trends is not None:
            own = own + self.trend_terms(trends).unsqueeze(-1)
        if not self._pairs:
            return torch.cat([own, self.latent.forward(features)], dim=-1)
        fields = self.fields(features)
        return torch.cat([own + pair_interactions(fields).unsqueeze(-1), fields.sum(dim=-2)], dim=-1)

    def trend_terms(self, trends: Floats) -> Tensor:
        return tensor(trends) @ self.trend


class UserFactors(nn.Module):
    """A request's fields, and one more for each `fade`: the last clicks, the k-th latest weighted by fade^k."""

    def __init__(self, schema: Schema, width: int, fades: tuple[float, ...]) -> None:
        super().__init__()
        layout, items = schema.requests, schema.items.id_count
        self._slot_fields = layout.slot_fields
        self._fades = (np.array(fades)[:, None] ** np.arange(RECENT_CLICKS)[::-1]).astype(np.float32)
        self._item_count = items
        self.field_count = layout.field_count + len(fades)
        # At zero, a user or a click that training never met adds nothing.
        self.latent = Embedding(layout.size, width, std=0, slot_scales=slot_scales(layout))
        self.histories = Embedding(items * len(fades), width, std=0)

    def fields(self, query: Query) -> Tensor:
        """[requests, fields, width]"""
        return torch.cat([self.latent.forward(query.fields, self._slot_fields), self._history(query)], dim=1)

    def forward(self, query: Query) -> Tensor:
        """[requests, width]: the sum of `fields`."""
        return self.latent.forward(query.fields) + self._history(query).sum(dim=1)

    def _history(self, query: Query) -> Tensor:
        return self.histories.forward(self.click_bags(query))

    def click_bags(self, query: Query) -> Bags:
        """[requests, fades, clicks]"""
        items = query.catalog.numbers[query.history.recent_clicks.items, 0]  # 0 if newer than training
        if self.training:
            items = items * (torch.rand(items.shape).numpy() >= _HISTORY_DROPOUT)
        shape = len(items), len(self._fades), items.shape[1]
        bags = Bags(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
        _weigh_clicks(items, self._fades, self._item_count, bags.numbers, bags.weights)
        return bags


@kernel
def _weigh_clicks(items: Ints, fades: Floats, item_count: int, numbers: Ints, weights: Floats) -> None:
    """Each fade has a table of its own, and weights of norm 1."""
    first = fades.shape[1] - items.shape[1]
    for row in range(len(items)):
        for fade in range(len(fades)):
            total = 1e-12
            for click in range(items.shape[1]):
                if items[row, click]:
                    numbers[row, fade, click] = items[row, click] + fade * item_count
                    weights[row, fade, click] = fades[fade, first + click]
                    total += fades[fade, first + click] ** 2
            for click in range(items.shape[1]):
                weights[row, fade, click] /= np.sqrt(total)


def with_one(vectors: Tensor) -> Tensor:
    """The leading 1 that picks up an item's own terms."""
    return torch.constant_pad_nd(vectors, (1, 0), 1.0)


def slot_scales(layout: Layout) -> Floats:
    """The id counts in full. The other fields share one such part, so that adding columns does not drown it."""
    return np.where(layout.slot_fields == 0, 1, max(len(layout.fields), 1) ** -0.5)
