"""The pre-ranker."""

import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats
from recfunnel.components.config import Config
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.learning.factors import with_one
from recfunnel.components.learning.layers import mlp, tensor
from recfunnel.components.learning.towers import TwoTower
from recfunnel.components.recall.fm import FactorizationMachine

_HIDDEN = 128


class Student(TwoTower):
    """score = w1 · (user tower · item tower) + w2 · FM, with both weights folded into the user's vector.

    The towers read the FM's field vectors. With the recall model's weights in the FM and a silent user
    tower, it begins with recall's own order.
    """

    def __init__(self, schema: Schema, config: Config) -> None:
        super().__init__()
        self.fm = FactorizationMachine(schema, config.recall)
        field_width, width = config.recall.width, config.student.width
        self.user_tower = mlp(self.fm.users.field_count * field_width, _HIDDEN, width, silent=True)
        self.item_tower = mlp(schema.items.field_count * field_width + len(TRENDS), _HIDDEN, width)
        self.channel_weights = nn.Parameter(torch.ones(2))

    def user_vectors(self, query: Query) -> Tensor:
        fields = self.fm.users.fields(query)
        tower_weight, fm_weight = self.channel_weights
        return torch.cat(
            [tower_weight * self.user_tower(fields.flatten(1)), fm_weight * with_one(fields.sum(dim=1))],
            dim=1,
        )

    def item_vectors(self, features: Bags, trends: Floats) -> Tensor:
        inputs = torch.cat([self.fm.items.fields(features).flatten(1), tensor(trends)], dim=1)
        return torch.cat([self.item_tower(inputs), self.fm.item_vectors(features, trends)], dim=1)
