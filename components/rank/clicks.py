"""The click tower: the chance of a click on an item, given that it is shown."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints, padded
from recfunnel.components.features.crosses import ATTRIBUTE_DEPTH, CLICKED, SHOWN, TALLIES, Crosses
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.knobs import K
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.layers import mlp, tensor
from recfunnel.components.learning.losses import binary_cross_entropy
from recfunnel.components.sampling.positives import blur
from recfunnel.components.sampling.samples import Samples, shuffled_batches
from recfunnel.components.sampling.slates import ABSENT

_WIDTH = 16
_HIDDEN = 64
_PRIOR_IMPRESSIONS = 3


class ClickTower(nn.Module):
    """A small model of its own that sees skips as well as clicks.

    Position is privileged: it has a term in training, which the served score never includes.
    """

    calibration: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self._schema = schema
        std = K("cstd", 0.03)
        self.users = Embedding(schema.requests.size, 1 + _WIDTH, std=K("custd", 0.0))
        self.items = Embedding(schema.items.size, 1 + _WIDTH, std=std)
        self.tastes = Embedding(schema.items.id_count, 1 + _WIDTH, std=0)
        self.positions = Embedding(schema.positions.size, 1, std=0)
        self.about_user = nn.Linear(1 + _WIDTH + len(TALLIES) + 1, _HIDDEN)
        self.about_pair = nn.Linear(2 * (1 + _WIDTH) + 2 * schema.items.field_count + len(TRENDS), _HIDDEN)
        self.head = nn.Sequential(nn.ReLU(), *mlp(_HIDDEN, _HIDDEN // 2, 1))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    def forward(self, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        """Calibrated logits, [requests, candidates]."""
        return self.logits(query, items, crosses) * self.calibration[0] + self.calibration[1]

    def logits(self, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        totals, shown, clicked = crosses.totals, crosses.shared[..., SHOWN], crosses.shared[..., CLICKED]
        prior = _PRIOR_IMPRESSIONS
        own_rate = (totals[:, CLICKED] + prior * self._schema.click_rate) / (totals[:, SHOWN] + prior)
        spread = np.sqrt(self._schema.click_rate * (1 - self._schema.click_rate))
        lift = (clicked - own_rate[:, None, None] * shown) / (shown + prior) * (K("lift", 2.0) / spread)

        user = self.users.forward(query.fields)
        item = self.items.forward(query.catalog[items])
        taste = self.tastes.forward(self._surprises(query, own_rate, spread))
        match = (user + taste)[:, None] * item
        about_user = np.column_stack([np.log1p(totals) / 2, np.log(own_rate / (1 - own_rate))])
        about_pair = np.concatenate([lift, np.log1p(shown) / 2, query.trends(items)], axis=2)
        hidden = self.about_user(torch.cat([user, tensor(about_user)], dim=1))[:, None]
        hidden = hidden + self.about_pair(torch.cat([item, match, tensor(about_pair)], dim=2))
        wide = user[:, None, 0] + item[:, :, 0] + match[:, :, 1:].sum(dim=2) * K("fm", 1.0)
        logits: Tensor = (
            wide
            + self.head(hidden).squeeze(2)
            + float(np.log(self._schema.click_rate / (1 - self._schema.click_rate)))
        )
        return logits

    def position_terms(self, positions: Floats) -> Tensor:
        """Centred, so that the served score is that of an average position."""
        terms = self.positions.forward(Bags.of(self._schema.positions.encode(positions)[..., 0])).squeeze(-1)
        return terms - terms.mean()

    @staticmethod
    def _surprises(query: Query, own_rate: Floats, spread: float) -> Bags:
        """The items shown before, weighted by the click less the user's own rate."""
        history = query.history
        rows, events = history.events(ATTRIBUTE_DEPTH)
        lengths = np.bincount(rows, minlength=len(query))
        weights = (
            (history.clicked[events] - own_rate[rows])
            / np.sqrt(lengths[rows] + 10)
            * (K("taste", 1.0) / spread)
        )
        return Bags(padded(history.items[events], lengths), padded(weights, lengths))


@dataclass(frozen=True)
class ClickCourse:
    """Each impression, clicked or skipped."""

    model: ClickTower
    samples: Samples
    rng: Generator

    def batches(self) -> list[Ints]:
        slates = self.samples.slates
        return shuffled_batches(
            np.arange(len(slates)), self.rng, K("cbatch", 384) * len(slates) // len(slates.outcomes)
        )

    def loss(self, batch: Ints) -> Tensor:
        timeline, slates = self.samples.timeline, self.samples.slates
        query = blur(timeline.query(slates.requests[batch]), self.rng)
        rows, outcomes = slates.rows(batch), timeline.outcomes
        items = outcomes.items[rows]
        logits = self.model.logits(query, items, query.crosses(items))
        logits = logits + self.model.position_terms(outcomes.positions[rows])
        return binary_cross_entropy(logits, tensor(outcomes.clicked[rows]), tensor(rows != ABSENT))
