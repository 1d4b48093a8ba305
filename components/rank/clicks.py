"""What all models of the chance of a click have in common, and how they learn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import logit
from torch import Tensor, nn

from recfunnel.components.arrays import Bools, Floats, Ints
from recfunnel.components.features.crosses import CLICKED, LATEST, SHOWN, Crosses
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import GAP, Schema
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.layers import tensor
from recfunnel.components.learning.losses import binary_cross_entropy
from recfunnel.components.sampling.blur import hide_fields
from recfunnel.components.sampling.samples import Samples, shuffled_batches
from recfunnel.components.sampling.slates import ABSENT

_PRIOR_IMPRESSIONS = 3
_BATCH_IMPRESSIONS = 384
_TIMELESS = [SHOWN, CLICKED, LATEST]


@dataclass(frozen=True)
class Rates:
    """Click rates as model inputs: each user's own, and theirs for each field of a candidate against their own."""

    own: Floats
    about_user: Floats
    about_pair: Floats


class ClickModel(nn.Module, ABC):
    """P(click | shown). Position is privileged: it has a term in training, which the served score never includes.

    It does not see the time, so that its calibration holds whenever it is asked; nor the user's id, which
    would only memorise the clicks that their history already shows.
    """

    calibration: Tensor

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self._schema, self._base = schema, float(logit(schema.click_rate))
        self._spread = (schema.click_rate * (1 - schema.click_rate)) ** 0.5
        self._user_inputs, self._pair_inputs = len(_TIMELESS) + 1, 2 * schema.items.field_count + len(TRENDS)
        self._seen_slots = ~np.isin(schema.requests.slot_fields, [0, schema.requests.place(GAP)])
        self.positions = Embedding(schema.positions.size, 1, std=0)
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    @abstractmethod
    def deviations(self, query: Query, items: Ints, rates: Rates) -> Tensor:
        """[requests, candidates]: the logit, less that of the overall click rate."""

    def logits(self, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        fields = Bags(query.fields.numbers * self._seen_slots, query.fields.weights)
        return self.deviations(replace(query, fields=fields), items, self._rates(query, items, crosses)) + self._base

    def forward(self, query: Query, items: Ints, crosses: Crosses) -> Tensor:
        """Calibrated logits."""
        scale, shift = self.calibration.tolist()
        calibrated: Tensor = self.logits(query, items, crosses) * scale + shift
        return calibrated

    def position_terms(self, positions: Floats) -> Tensor:
        """Centred, so that the served score is that of an average position."""
        terms = self.positions.forward(Bags.of(self._schema.positions.encode(positions)[..., 0])).squeeze(-1)
        return terms - terms.mean()

    def _rates(self, query: Query, items: Ints, crosses: Crosses) -> Rates:
        totals, shown, clicked = crosses.totals, crosses.shared[..., SHOWN], crosses.shared[..., CLICKED]
        prior = _PRIOR_IMPRESSIONS
        own = (totals[:, CLICKED] + prior * self._schema.click_rate) / (totals[:, SHOWN] + prior)
        lifts = (clicked - own[:, None, None] * shown) / (shown + prior) * (2 / self._spread)
        about_user = np.column_stack([np.log1p(totals[:, _TIMELESS]) / 2, logit(own)])
        return Rates(own, about_user, np.concatenate([lifts, np.log1p(shown) / 2, query.trends(items)], axis=2))


@dataclass(frozen=True)
class Impressions:
    """A batch of slates. All but `query` are [slates, impressions]; `rows` indexes the timeline's outcomes."""

    query: Query
    rows: Ints
    items: Ints
    clicked: Bools
    present: Bools

    @classmethod
    def of(cls, samples: Samples, batch: Ints, rng: Generator) -> Impressions:
        query = hide_fields(samples.timeline.query(samples.slates.requests[batch]), rng)
        rows, outcomes = samples.slates.rows(batch), samples.timeline.outcomes
        return cls(query, rows, outcomes.items[rows], outcomes.clicked[rows], rows != ABSENT)


def slate_batches(samples: Samples, rng: Generator) -> list[Ints]:
    slates = samples.slates
    largest = _BATCH_IMPRESSIONS * len(slates) // max(len(slates.outcomes), 1)
    return shuffled_batches(np.arange(len(slates)), rng, largest)


@dataclass(frozen=True)
class ClickCourse:
    """Each impression, clicked or skipped."""

    model: ClickModel
    samples: Samples
    rng: Generator
    use_position: bool = True

    def batches(self) -> list[Ints]:
        return slate_batches(self.samples, self.rng)

    def loss(self, batch: Ints) -> Tensor:
        return self.learn(Impressions.of(self.samples, batch, self.rng))[0]

    def learn(self, shown: Impressions) -> tuple[Tensor, Tensor]:
        """The loss, and the logits without position."""
        logits = placed = self.model.logits(shown.query, shown.items, shown.query.crosses(shown.items))
        if self.use_position:
            placed = logits + self.model.position_terms(self.samples.timeline.outcomes.positions[shown.rows])
        return binary_cross_entropy(placed, tensor(shown.clicked), tensor(shown.present)), logits
