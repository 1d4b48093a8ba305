"""The order in which items are served."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recfunnel.components.arrays import Floats
from recfunnel.components.candidates import Candidates
from recfunnel.components.config import Config
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import log_clicks
from recfunnel.components.rank.click_tower import ClickTower
from recfunnel.components.rank.clicks import ClickModel
from recfunnel.components.rank.fm import FactorizationRanker
from recfunnel.components.rank.teacher import Teacher

CLICK_MODELS: dict[str, type[ClickModel]] = {"deep": ClickTower, "fm": FactorizationRanker}


@dataclass(frozen=True)
class Opinions:
    """What each part says of each candidate. With no teacher, recall stands in; with no click model, P is 1."""

    teacher: Floats
    recall: Floats
    log_click_chances: Floats
    log_popularity: Floats


class Ranker(nn.Module):
    """score = (1 - a) · teacher + a · recall - p · log popularity + w · log P(click)

    Validation chooses a. The others are settings, since a log cannot tell what they should be.
    """

    recall_share: Tensor

    def __init__(self, schema: Schema, config: Config) -> None:
        super().__init__()
        self._settings = config.blend
        self.teacher = Teacher(schema, config.teacher) if config.teacher.method == "deep" else None
        self.clicks = CLICK_MODELS[config.teacher.method](schema) if schema.has_impressions else None
        self.register_buffer("recall_share", torch.tensor(0.0))

    def restart_clicks(self, schema: Schema) -> ClickModel:
        """Put an untrained click model, with the same calibration, in place of the one there is."""
        assert self.clicks, "only a log with impressions has one"
        fresh = type(self.clicks)(schema)
        fresh.calibration.copy_(self.clicks.calibration)
        self.clicks = fresh
        return fresh

    def score(self, query: Query, candidates: Candidates) -> Candidates:
        opinions = self.opinions(query, candidates)
        return candidates.rescored(self.blend(opinions), np.exp(opinions.log_click_chances) if self.clicks else None)

    @torch.inference_mode()
    def opinions(self, query: Query, candidates: Candidates) -> Opinions:
        items, recall = candidates.items, candidates.recall_scores
        inputs = query, items, query.crosses(items)
        log_chances = F.logsigmoid(self.clicks.forward(*inputs)).numpy() if self.clicks else np.zeros_like(recall)
        return Opinions(
            teacher=self.teacher.forward(*inputs).numpy() if self.teacher else recall,
            recall=recall,
            log_click_chances=log_chances,
            log_popularity=log_clicks(query.trends(items)),
        )

    def relevance(self, opinions: Opinions) -> Floats:
        share, penalty = self.recall_share.item(), self._settings.popularity_penalty
        return (1 - share) * opinions.teacher + share * opinions.recall - penalty * opinions.log_popularity

    def blend(self, opinions: Opinions) -> Floats:
        return self.relevance(opinions) + self._settings.click_weight * opinions.log_click_chances
