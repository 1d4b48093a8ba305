"""The pre-ranker with no user-item cross."""

import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.candidates import Candidates
from recfunnel.components.config import Config
from recfunnel.components.features.fields import Bags, Layout
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.learning.dots import trainable_dots
from recfunnel.components.learning.factors import with_one
from recfunnel.components.learning.layers import mlp, tensor
from recfunnel.components.prerank.fusion import FUSIONS
from recfunnel.components.prerank.student import Student
from recfunnel.components.prerank.tower import Tower
from recfunnel.components.recall.fm import FactorizationMachine

_TOP_HIDDEN = 32


class TwoTowers(Student):
    """By default, w1 · (user tower · item tower) + w2 · FM, with both weights folded into the user's vector.

    The towers read the FM's field vectors. With the recall model's weights in the FM and a silent user
    tower, it begins with recall's own order.
    """

    def __init__(self, schema: Schema, config: Config) -> None:
        super().__init__()
        self._settings = settings = config.student
        self.fm = FactorizationMachine(schema, config.recall)
        width = config.recall.width
        outputs = settings.width if settings.fusion == "concat" else 1 + width
        self._has_tower, self._has_fm = "tower" in settings.channels, "fm" in settings.channels
        if self._has_tower:
            chosen = [_shortcuts(side, settings.shortcut_fields) for side in (schema.requests, schema.items)]
            self.user_tower = Tower(self.fm.users.field_count, width, outputs, settings, chosen[0], silent=True)
            self.item_tower = Tower(schema.items.field_count + 1, width, outputs, settings, chosen[1], silent=False)
            self.trend_field = nn.Linear(len(TRENDS), width)

        widths = [outputs] * self._has_tower + [1 + width] * self._has_fm
        self.channel_weights = nn.Parameter(torch.ones(len(widths)))
        self.user_fusion, self.item_fusion = FUSIONS[settings.fusion](widths), FUSIONS[settings.fusion](widths)
        self.top = _Top(self.user_fusion.width) if settings.top == "mlp" else None

    def start_from(self, recall: FactorizationMachine) -> None:
        """The weights alone, so that the size of its steps does not depend on how long recall trained."""
        self.fm.load_state_dict(dict(recall.named_parameters()), strict=False)

    def user_channels(self, query: Query) -> list[Tensor]:
        fields = self.fm.users.fields(query)
        channels = [self.user_tower.forward(fields)] if self._has_tower else []
        return channels + ([with_one(fields.sum(dim=1))] if self._has_fm else [])

    def item_channels(self, features: Bags, trends: Floats) -> list[Tensor]:
        channels = []
        if self._has_tower:
            fields = [self.fm.items.fields(features), self.trend_field(tensor(trends))[:, None] / 4]
            channels.append(self.item_tower.forward(torch.cat(fields, dim=1)))
        return channels + ([self.fm.item_vectors(features, trends)] if self._has_fm else [])

    def item_vectors(self, features: Bags, trends: Floats) -> Tensor:
        return self.item_fusion.forward(self.item_channels(features, trends))

    def match(self, query: Query, candidates: Candidates, vectors: Tensor, rows: Ints) -> Tensor:
        return self._meet(query.once(self, lambda: self._fold(self.user_channels(query))), vectors, rows)

    def outputs(self, query: Query, candidates: Candidates) -> list[tuple[float, Tensor]]:
        """With an auxiliary loss, each channel also meets the other side's fused vector."""
        if not (weight := self._settings.auxiliary_weight):
            return super().outputs(query, candidates)
        features, trends, rows = query.distinct(candidates.items)
        user_channels, item_channels = self.user_channels(query), self.item_channels(features, trends)
        users, items = self._fold(user_channels), self.item_fusion.forward(item_channels)
        pairs = [*((channel, items) for channel in user_channels), *((users, channel) for channel in item_channels)]
        return [(1.0, self._meet(users, items, rows)), *((weight, trainable_dots(*pair, rows)) for pair in pairs)]

    def _fold(self, channels: list[Tensor]) -> Tensor:
        weighted = [weight * channel for weight, channel in zip(self.channel_weights, channels, strict=True)]
        return self.user_fusion.forward(weighted)

    def _meet(self, users: Tensor, vectors: Tensor, rows: Ints) -> Tensor:
        return self.top.forward(users, vectors[rows].float()) if self.top else trainable_dots(users, vectors, rows)


class _Top(nn.Module):
    """A small network over [u, v, u ⊙ v] in place of the dot product, which it starts out equal to."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.about_user = nn.Linear(width, _TOP_HIDDEN)
        self.about_pair = nn.Linear(2 * width, _TOP_HIDDEN)
        self.head = nn.Sequential(nn.ReLU(), *mlp(_TOP_HIDDEN, 1, silent=True))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        products = users[:, None] * items
        hidden = self.about_user(users)[:, None] + self.about_pair(torch.cat([items, products], dim=2))
        scores: Tensor = products.sum(dim=2) + self.head(hidden).squeeze(2)
        return scores


def _shortcuts(layout: Layout, names: tuple[str, ...]) -> list[int]:
    """The id, and the named fields that are on this side."""
    return [0, *(layout.place(field) for field in layout.fields if field.partition(".")[2] in names)]
