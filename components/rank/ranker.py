"""The order in which items are served."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.config import Config
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.rank.clicks import ClickTower
from recfunnel.components.rank.teacher import Teacher


@dataclass(frozen=True)
class Opinions:
    """What the ranker's parts say of each candidate. Without impressions, the click chance is taken as 1."""

    relevance: Floats
    log_click_chances: Floats


class Ranker(nn.Module):
    """score = (1 - a) · teacher + a · recall + w · log P(click). Validation chooses a; w is a setting."""

    recall_share: Tensor

    def __init__(self, schema: Schema, config: Config) -> None:
        super().__init__()
        self.teacher = Teacher(schema, config.teacher)
        self.clicks = ClickTower(schema) if schema.has_impressions else None
        self._click_weight = config.clicks.weight
        self.register_buffer("recall_share", torch.tensor(0.0))

    @torch.inference_mode()
    def opinions(self, query: Query, items: Ints) -> Opinions:
        crosses = query.crosses(items)
        relevance = self.teacher.forward(query, items, crosses).numpy()
        if self.clicks is None:
            return Opinions(relevance, np.zeros_like(relevance))
        return Opinions(
            relevance, nn.functional.logsigmoid(self.clicks.forward(query, items, crosses)).numpy()
        )

    def blend(self, opinions: Opinions, recall_scores: Floats) -> Floats:
        share = self.recall_share.item()
        return (
            (1 - share) * opinions.relevance
            + share * recall_scores
            + self._click_weight * opinions.log_click_chances
        )
