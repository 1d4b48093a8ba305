"""COLD: a shallow cross model over the few fields that matter most."""

import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.candidates import Candidates
from recfunnel.components.config import Config
from recfunnel.components.features.crosses import TALLIES
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.factors import UserFactors
from recfunnel.components.learning.layers import SqueezeExcite, mlp, tensor
from recfunnel.components.prerank.student import Student
from recfunnel.components.recall.fm import FactorizationMachine

_WIDTH = 8
_HIDDEN = (64, 32)


class Cold(Student):
    """score = recall's score + MLP(the kept fields), with the network served in 16-bit floats.

    The fields are the user's, the item's, its trends, and a cross for each of the item's. `scout` makes
    the variant with every field behind a SENet, whose weights say which to keep.
    """

    kept: Tensor

    def __init__(self, schema: Schema, config: Config, scout: bool = False) -> None:
        super().__init__()
        self._slot_fields = schema.items.slot_fields
        self.users = UserFactors(schema, _WIDTH, fades=(0.6, 0.96))
        self.items = Embedding(schema.items.size, _WIDTH, std=0.05)
        self.trend_field, self.cross_field = nn.Linear(len(TRENDS), _WIDTH), nn.Linear(len(TALLIES), _WIDTH)
        fields = self.users.field_count + 2 * schema.items.field_count + 1
        count = fields if scout else min(config.student.cold_fields, fields)
        self.register_buffer("kept", torch.arange(count))
        self.gate = SqueezeExcite(fields, "sigmoid") if scout else None
        self.network = mlp(count * _WIDTH, *_HIDDEN, 1, silent=True)

    def start_from(self, recall: FactorizationMachine) -> None:
        """It has recall's score to build on, and needs no more."""

    def item_vectors(self, features: Bags, trends: Floats) -> Tensor:
        own = self.items.forward(features, self._slot_fields).flatten(1)
        return torch.cat([own, self.trend_field(tensor(trends))], dim=1)

    def match(self, query: Query, candidates: Candidates, vectors: Tensor, rows: Ints) -> Tensor:
        fields = self._fields(query, candidates, vectors[rows].float())
        inputs = (fields * self.gate(fields) if self.gate else fields).flatten(2)
        with torch.autocast("cpu", torch.float16, enabled=not self.training):
            corrections: Tensor = self.network(inputs).squeeze(2)
        return tensor(candidates.recall_scores) + corrections.float()

    @torch.no_grad()
    def keep_best_fields(self, scout: Cold, query: Query, candidates: Candidates) -> None:
        """Keep those to which a trained scout gives the highest mean weight on these candidates."""
        assert scout.gate, "only a scout weighs its fields"
        features, trends, rows = query.distinct(candidates.items)
        weights = scout.gate(scout._fields(query, candidates, scout.item_vectors(features, trends)[rows]))
        self.kept.copy_(weights.mean(dim=(0, 1, 3)).topk(len(self.kept)).indices.sort().values)

    def _fields(self, query: Query, candidates: Candidates, item_vectors: Tensor) -> Tensor:
        """[requests, candidates, kept fields, width]. Fields are dropped before they are spread over pairs."""
        users, items = self.users.fields(query)[:, None], torch.unflatten(item_vectors, 2, (-1, _WIDTH))
        first_item, first_cross, kept = users.shape[2], users.shape[2] + items.shape[2], self.kept
        parts = [
            users[:, :, kept[kept < first_item]].expand(-1, items.shape[1], -1, -1),
            items[:, :, kept[(kept >= first_item) & (kept < first_cross)] - first_item],
        ]
        if len(crossed := kept[kept >= first_cross] - first_cross):
            parts.append(self.cross_field(tensor(query.crosses(candidates.items).shared)[:, :, crossed].log1p()))
        return torch.cat(parts, dim=2)
