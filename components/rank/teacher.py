"""The deep relevance model."""

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Ints
from recfunnel.components.config.models import TeacherSettings
from recfunnel.components.features.crosses import DISTINCT, SHOWN, TALLIES, Crosses
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import GAP, Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.factors import ItemFactors, UserFactors, with_one
from recfunnel.components.learning.layers import mlp, tensor
from recfunnel.components.rank.encoder import Encoder, Tokens

_HIDDEN = 48
_LONG_HISTORY = 20
_INPUT_SCALE = 4.0
_LONGEST_AWAY = 20  # Held to what a log can show, however much later a model is asked.


class Teacher(nn.Module):
    """score = u · v + MLP(u ⊙ v, crosses, trends), where u comes from attention over the user's clicks."""

    def __init__(self, schema: Schema, settings: TeacherSettings) -> None:
        super().__init__()
        width = settings.width
        layers = settings.layers or (2 if schema.requests_per_user > _LONG_HISTORY else 1)
        self._gap_field = schema.requests.fields[GAP]
        self.items = ItemFactors(schema.items, width, pairs=False)
        self.users = UserFactors(schema, width, fades=(0.96,))
        self.gaps = Embedding(self._gap_field.size, width, std=0.02)
        self.encoder = Encoder(width, layers, settings.dropout)
        # Small at first, so that a log with short histories is not drowned in the encoder's noise.
        self.scale = nn.Parameter(torch.full((width,), 0.03))
        self.about_user = nn.Linear(2 * len(TALLIES) + 3, _HIDDEN)
        self.about_pair = nn.Linear(1 + width + schema.items.field_count * len(TALLIES) + len(TRENDS), _HIDDEN)
        self.head = nn.Sequential(nn.ReLU(), *mlp(_HIDDEN, 1, silent=True))

    def encode(self, tokens: Tokens, catalog: Bags, last_only: bool = False) -> Tensor:
        clicks = self.items.latent.forward(catalog[tokens.items])
        gaps = self.gaps.forward(Bags.of(self._gap_field.encode(tokens.gaps)[..., 0]))
        return self.encoder.forward((clicks + gaps) * _INPUT_SCALE, tokens.owners, last_only)

    def user_vectors(self, query: Query, states: Tensor | None = None) -> Tensor:
        """Training passes the encoder's `states`, which it has for all of a user's requests from one pass."""
        if states is None:
            tokens = Tokens.ending_now(query.history.recent_clicks, query.now)
            states = self.encode(tokens, query.catalog, last_only=True)[:, 0]
        return with_one(states * self.scale + self.users.forward(query))

    def score(self, users: Tensor, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        trends = query.trends(items)
        products = users[:, None] * self.items.forward(query.catalog[items], trends)
        about_pair = torch.cat([products, tensor(crosses.shared).flatten(2).log1p(), tensor(trends)], dim=2)
        hidden = self.about_pair(about_pair) + self.about_user(_about_user(query, crosses))[:, None]
        scores: Tensor = products.sum(dim=2) + self.head(hidden).squeeze(2)
        return scores

    def forward(self, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        return self.score(query.once(self, lambda: self.user_vectors(query)), query, items, crosses)


def _about_user(query: Query, crosses: Crosses) -> Tensor:
    """How active each user is, how often they repeat and how long they have been away, at a scale near 1."""
    habits = np.log1p(crosses.habits)
    repeating = habits[:, SHOWN] - habits[:, DISTINCT]
    away = np.fmax(query.now - query.history.recent_clicks.times[:, -1], 0) / query.snapshot.schema.ages[0]
    counts = np.hstack([np.log1p(crosses.totals), habits]) / 3 - 1
    return tensor(np.column_stack([counts, 4 * repeating, np.log1p(np.minimum(away, _LONGEST_AWAY))]))
