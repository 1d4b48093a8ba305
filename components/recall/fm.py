"""The factorization machine that recalls."""

from torch import Tensor, nn

from recfunnel.components.arrays import Floats
from recfunnel.components.config.models import RecallSettings
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.factors import ItemFactors, UserFactors, with_one

_FADES = (0.6, 0.96)


class FactorizationMachine(nn.Module):
    """score = Σ w + Σ over pairs of fields of v · v', as one dot product.

    The terms among the user's own fields are the same for every item, so they are left out.
    """

    def __init__(self, schema: Schema, settings: RecallSettings) -> None:
        super().__init__()
        self.users = UserFactors(schema, settings.width, _FADES)
        self.items = ItemFactors(schema.items, settings.width)

    def user_vectors(self, query: Query) -> Tensor:
        return with_one(self.users.forward(query))

    def item_vectors(self, features: Bags, trends: Floats) -> Tensor:
        return self.items.forward(features, trends)
