"""Recall's score, term by term.

score = Σ over user fields f and item fields g of u_f · v_g + Σ w_g + Σ over g < h of v_g · v_h + trend
"""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Self

import numpy as np
import torch

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.columns import ITEM, USER
from recfunnel.components.explanation.results import PAST_CLICKS, TREND, Part
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.recall.fm import FactorizationMachine


@dataclass(frozen=True)
class ItemSide:
    """`fields` is [requests, fields, width]. `own` is [requests, terms]: those that are the same for every user."""

    fields: Floats
    own: Floats

    @classmethod
    @torch.inference_mode()
    def of(cls, model: FactorizationMachine, snapshot: Snapshot, items: Ints) -> Self:
        """`items` is [requests, some]. The terms that follow are each request's means over its items."""
        features = snapshot.items.features[items]
        fields = model.items.fields(features).numpy()
        weights = model.items.linear.forward(features, snapshot.schema.items.slot_fields).numpy()[..., 0]
        order = np.arange(fields.shape[2])
        pairs = (fields @ fields.mT)[..., order[:, None] < order]
        trend = model.items.trend_terms(snapshot.trends[-1, items]).numpy()[..., None]
        return cls(fields.mean(axis=1), np.concatenate([weights, pairs, trend], axis=2).mean(axis=1))

    def terms(self, users: Floats) -> Floats:
        """[requests, terms], given their `user_side`."""
        return np.hstack([(users @ self.fields.mT).reshape(len(users), -1), self.own])


@torch.inference_mode()
def user_side(model: FactorizationMachine, query: Query) -> Floats:
    """[requests, fields, width]. The past clicks are one field here, however many fades the model gives them."""
    fields = model.users.fields(query).numpy()
    return np.add.reduceat(fields, np.arange(query.snapshot.schema.requests.field_count + 1), axis=1)


def as_parts(schema: Schema, terms: Floats) -> list[Part]:
    """One row of `ItemSide.terms`, named, and largest first."""
    users, items = [USER, *schema.requests.fields, PAST_CLICKS], [ITEM, *schema.items.fields]
    names = [*product(users, items), *combinations(items, 1), *combinations(items, 2), (TREND,)]
    parts = [Part(fields, value) for fields, value in zip(names, terms.tolist(), strict=True)]
    return sorted(parts, key=lambda part: -abs(part.value))


def click_shares(model: FactorizationMachine, query: Query, item: ItemSide) -> dict[int, float]:
    """What each item among one request's recent clicks adds to the score. Repeated clicks add up."""
    bags, clicked = model.users.click_bags(query), query.history.recent_clicks.items[0]
    vectors = model.users.histories.weight.detach().numpy()[bags.numbers[0]]
    values = (bags.weights[0] * (vectors @ item.fields[0].sum(axis=0))).sum(axis=0)
    shares: dict[int, float] = {}
    for number, value in zip(clicked.tolist(), values.tolist(), strict=True):
        if value:
            shares[number] = shares.get(number, 0.0) + value
    return shares
