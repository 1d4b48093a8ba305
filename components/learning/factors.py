"""The two sides of a factorization machine, which all three models are built on."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recfunnel.components.arrays import Floats
from recfunnel.components.features.fields import Bags, Layout
from recfunnel.components.features.history import RECENT_CLICKS
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.knobs import K
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.layers import drop_features, pair_interactions, tensor

_HISTORY_DROPOUT = 0.15


class ItemFactors(nn.Module):
    """An item as `[Σ w + pairs among its fields + trend terms, Σ v]`, to be met by a user's `[1, Σ v]`."""

    def __init__(self, layout: Layout, width: int, pairs: bool = True) -> None:
        super().__init__()
        self._pairs = pairs
        self._slot_fields = layout.slot_fields
        self.latent = Embedding(
            layout.size, width, std=K("istd", 0.02), slot_scales=slot_scales(layout, K("iattr", 0.5))
        )
        self.linear = Embedding(layout.size, 1, std=0, slot_scales=K("lin", 2.0))
        # Starting from recent popularity leaves the ids to learn only what it misses.
        self.trend = nn.Parameter(
            torch.tensor([0.6 if name.startswith("clicks") else 0.0 for name in TRENDS])
        )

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
        return (tensor(trends) * self.trend).sum(dim=-1)


class UserFactors(nn.Module):
    """A request's fields, and one more field for each `fade`: the last clicks, the k-th latest weighted fade^k."""

    def __init__(self, schema: Schema, width: int, fades: tuple[float, ...]) -> None:
        super().__init__()
        self._slot_fields = schema.requests.slot_fields
        self._fades = np.array(fades, np.float32)[:, None] ** np.arange(RECENT_CLICKS, dtype=np.float32)[::-1]
        self.field_count = schema.requests.field_count + len(fades)
        self.latent = Embedding(
            schema.requests.size, width, std=0, slot_scales=slot_scales(schema.requests, K("uattr", 0.5))
        )
        self.histories = Embedding(schema.items.id_count * len(fades), width, std=K("ustd", 0.0))
        self._table_starts = schema.items.id_count * np.arange(len(fades), dtype=np.int32)[:, None]

    def fields(self, query: Query) -> Tensor:
        """[requests, fields, width]"""
        own = self.latent.forward(query.fields, self._slot_fields)
        return torch.cat([own, self.histories.forward(self._history_bags(query))], dim=1)

    def forward(self, query: Query) -> Tensor:
        """[requests, width]: the sum of `fields`."""
        return self.latent.forward(query.fields) + self.histories.forward(self._history_bags(query)).sum(
            dim=1
        )

    def _history_bags(self, query: Query) -> Bags:
        items = query.history.recent_clicks.items[:, None]
        clicks = Bags(items, self._fades[:, -items.shape[2] :])
        if self.training:
            clicks = drop_features(clicks, K("hdrop", _HISTORY_DROPOUT))
        present = clicks.numbers > 0
        weights = clicks.weights * present
        weights /= np.sqrt(np.square(weights).sum(axis=2, keepdims=True) + 1e-12)
        return Bags((items + self._table_starts) * present, weights)


def with_one(vectors: Tensor) -> Tensor:
    """The leading 1 that picks up an item's own terms."""
    return F.pad(vectors, (1, 0), value=1.0)


def slot_scales(layout: Layout, power: float) -> Floats:
    """The id counts in full. The other fields share one such part, so that adding columns does not drown it."""
    return np.where(layout.slot_fields == 0, 1, max(len(layout.fields), 1) ** -power)
