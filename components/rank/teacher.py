"""The deep relevance model."""

import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Ints
from recfunnel.components.config.models import TeacherSettings
from recfunnel.components.features.crosses import TALLIES, Crosses
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import GAP, Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.factors import ItemFactors, UserFactors, with_one
from recfunnel.components.learning.layers import mlp, tensor
from recfunnel.components.rank.encoder import Encoder, Tokens
from recfunnel.components.knobs import K

_HIDDEN = 48
_LONG_HISTORY = 20


class Teacher(nn.Module):
    """score = u · v + MLP(u ⊙ v, crosses, trends), where u comes from attention over the user's clicks."""

    def __init__(self, schema: Schema, settings: TeacherSettings) -> None:
        super().__init__()
        width = settings.width
        layers = settings.layers or (2 if schema.requests_per_user > _LONG_HISTORY else 1)
        self._gap_field = schema.requests.fields[GAP]
        self.items = ItemFactors(schema.items, width)
        self.users = UserFactors(schema, width, fades=(0.96,))
        self.gaps = Embedding(self._gap_field.size, width, std=0.02)
        self.encoder = Encoder(width, layers, settings.dropout)
        self.scale = nn.Parameter(torch.full((width,), K("scale", 0.1)))
        statistics = (schema.items.field_count + 1) * len(TALLIES) + len(TRENDS)
        self.head = mlp(1 + width + statistics, _HIDDEN, 1, silent=True)

    def encode(self, tokens: Tokens, catalog: Bags, last_only: bool = False) -> Tensor:
        clicks = self.items.latent.forward(catalog[tokens.items])
        gaps = self.gaps.forward(Bags.of(self._gap_field.encode(tokens.gaps)[..., 0]))
        return self.encoder.forward((clicks + gaps) * K("inscale", 4.0), tokens.owners, last_only)

    def user_vectors(self, query: Query, states: Tensor | None = None) -> Tensor:
        """Training passes the encoder's `states`, which it has for all of a user's requests from one pass."""
        if states is None:
            tokens = Tokens.ending_now(query.history.recent_clicks, query.now)
            states = self.encode(tokens, query.catalog, last_only=True)[:, 0]
        return with_one(states * self.scale + self.users.forward(query))

    def score(self, users: Tensor, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        trends = query.trends(items)
        products = users[:, None] * self.items.forward(query.catalog[items], trends)
        totals = tensor(crosses.totals).log1p()[:, None].expand(*items.shape, -1)
        inputs = torch.cat(
            [products, tensor(crosses.shared).flatten(2).log1p(), totals, tensor(trends)], dim=2
        )
        scores: Tensor = products.sum(dim=2) + self.head(inputs).squeeze(2)
        return scores

    def forward(self, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        return self.score(self.user_vectors(query), query, items, crosses)
