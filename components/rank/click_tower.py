"""The deep teacher's click model."""

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor, nn
from torch.nn import functional as F

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.features.crosses import ATTRIBUTE_DEPTH
from recfunnel.components.features.fields import Layout
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.learning.device import placed
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.factors import slot_scales
from recfunnel.components.learning.layers import mlp, tensor
from recfunnel.components.rank.clicks import ClickModel, Rates

_WIDTH = 1 + 16  # A bias, then a vector.
_TASTE_WIDTH = 32
_TASTE_WEIGHT = 4.0
_HIDDEN = 64
_CONTEXT_SCALE = 2.5


class ClickTower(ClickModel):
    """Biases + request · item + taste · item + MLP(request, rates). It shares nothing with the relevance model.

    A user's taste is the sum of the items that they were shown, each weighted by how much its click or skip
    surprised. The same table serves history and candidate, so that it learns from few impressions.
    """

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.users = Embedding(schema.requests.size, _WIDTH, std=0, slot_scales=_request_scales(schema.requests))
        self.items = Embedding(schema.items.size, _WIDTH, std=0.03)
        self.tastes = Embedding(schema.items.size, _TASTE_WIDTH, std=0.03, slot_scales=slot_scales(schema.items))
        self.about_user = nn.Linear(_WIDTH + self._user_inputs, _HIDDEN)
        self.about_pair = nn.Linear(self._pair_inputs, _HIDDEN)
        self.head = nn.Sequential(nn.ReLU(), *mlp(_HIDDEN, _HIDDEN // 2, 1))

    def deviations(self, query: Query, items: Ints, rates: Rates) -> Tensor:
        features = query.catalog[items]
        user, item = self.users.forward(query.fields), self.items.forward(features)
        wide = user[:, None, 0] + item[:, :, 0] + (user[:, None, 1:] * item[:, :, 1:]).sum(dim=2)
        taste = (self._taste(query, rates.own)[:, None] * self.tastes.forward(features)).sum(dim=2)
        hidden = self.about_user(torch.cat([user, tensor(rates.about_user)], dim=1))[:, None]
        deep: Tensor = self.head(hidden + self.about_pair(tensor(rates.about_pair))).squeeze(2)
        return wide + _TASTE_WEIGHT * taste + deep

    def _taste(self, query: Query, own_rates: Floats) -> Tensor:
        history = query.history
        rows, events = history.events(ATTRIBUTE_DEPTH)
        items, lengths = history.items[events], np.bincount(rows, minlength=len(query))
        appeal = query.snapshot.trends[query.periods[rows], items, TRENDS.index("click_rate")]
        surprises = history.clicked[events] - expit(logit(own_rates)[rows] + appeal)
        weights = tensor(surprises / (self._spread * np.sqrt(lengths[rows] + 10)))
        distinct, places = np.unique(items, return_inverse=True)
        vectors, starts = self.tastes.forward(query.catalog[distinct]), placed(lengths.cumsum() - lengths)
        return F.embedding_bag(placed(places), vectors, starts, mode="sum", per_sample_weights=weights)


def _request_scales(layout: Layout) -> Floats:
    """The context says much about the chance of a click. A long profile says little, and mostly overfits."""
    sides = np.array(["id", *(name.partition(".")[0] for name in layout.fields)])
    profile_scale = max(sides.tolist().count("user"), 1) ** -0.5
    return np.where(sides == "context", _CONTEXT_SCALE, profile_scale)[layout.slot_fields]
