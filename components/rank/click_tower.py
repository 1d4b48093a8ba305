"""The deep teacher's click model."""

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints, padded
from recfunnel.components.features.crosses import ATTRIBUTE_DEPTH
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.layers import mlp, tensor
from recfunnel.components.rank.clicks import ClickModel, Rates

_WIDTH = 1 + 16  # A bias, then a vector.
_HIDDEN = 64


class ClickTower(ClickModel):
    """Biases, a dot product and a small network. It shares nothing with the relevance model, and it sees skips."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.users = Embedding(schema.requests.size, _WIDTH, std=0)
        self.items = Embedding(schema.items.size, _WIDTH, std=0.03)
        self.tastes = Embedding(schema.items.id_count, _WIDTH, std=0)
        self.about_user = nn.Linear(_WIDTH + self._user_inputs, _HIDDEN)
        self.about_pair = nn.Linear(2 * _WIDTH + self._pair_inputs, _HIDDEN)
        self.head = nn.Sequential(nn.ReLU(), *mlp(_HIDDEN, _HIDDEN // 2, 1))

    def deviations(self, query: Query, items: Ints, rates: Rates) -> Tensor:
        user, item = self.users.forward(query.fields), self.items.forward(query.catalog[items])
        match = (user + self.tastes.forward(self._surprises(query, rates.own)))[:, None] * item
        hidden = self.about_user(torch.cat([user, tensor(rates.about_user)], dim=1))[:, None]
        hidden = hidden + self.about_pair(torch.cat([item, match, tensor(rates.about_pair)], dim=2))
        deep: Tensor = self.head(hidden).squeeze(2)
        return deep + user[:, None, 0] + item[:, :, 0] + match[:, :, 1:].sum(dim=2)

    def _surprises(self, query: Query, own_rates: Floats) -> Bags:
        """The items shown before, each weighted by its click less the user's own rate."""
        history = query.history
        rows, events = history.events(ATTRIBUTE_DEPTH)
        lengths = np.bincount(rows, minlength=len(query))
        weights = (history.clicked[events] - own_rates[rows]) / (self._spread * np.sqrt(lengths[rows] + 10))
        return Bags(padded(history.items[events], lengths), padded(weights, lengths))
