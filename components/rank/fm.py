"""A factorization machine as the ranker."""

from torch import Tensor, nn

from recfunnel.components.arrays import Ints
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.factors import ItemFactors, UserFactors, with_one
from recfunnel.components.learning.layers import mlp, pair_interactions, tensor
from recfunnel.components.rank.clicks import ClickModel, Rates

_WIDTH = 16


class FactorizationRanker(ClickModel):
    """b + Σ w + Σ over pairs of fields, and linear terms for the crosses. The user's own terms are summed once."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.users = UserFactors(schema, _WIDTH, fades=(0.96,))
        self.user_weights = Embedding(schema.requests.size, 1, std=0)
        self.items = ItemFactors(schema.items, _WIDTH)
        self.about_user = mlp(self._user_inputs, 1, silent=True)
        self.about_pair = mlp(self._pair_inputs, 1, silent=True)
        nn.init.zeros_(self.items.trend)

    def deviations(self, query: Query, items: Ints, rates: Rates) -> Tensor:
        fields = self.users.fields(query)
        own: Tensor = self.user_weights.forward(query.fields) + self.about_user(tensor(rates.about_user))
        own = own + pair_interactions(fields)[:, None]
        matches = (with_one(fields.sum(dim=1))[:, None] * self.items.forward(query.catalog[items])).sum(dim=2)
        crosses: Tensor = self.about_pair(tensor(rates.about_pair)).squeeze(2)
        return own + matches + crosses
