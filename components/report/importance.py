"""How much the served order leans on each field: the share of the top that changes when the field is shuffled."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from recfunnel.components.arrays import Bools, Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates, Channel, share_found
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.dots import dots
from recfunnel.components.recall.retriever import user_vectors

_REQUESTS = 64
_CANDIDATES = 50
_TOP_SHARE = 0.2


def field_importance(bundle: Bundle, corpus: Corpus) -> dict[str, float]:
    """The most important first. It is taken on the recall's best candidates for some held-out users."""
    rng, requests = np.random.default_rng(0), corpus.whole.requests
    firsts = corpus.held_out[np.unique(requests.users[corpus.held_out], return_index=True)[1]]
    asked = rng.permutation(firsts)[:_REQUESTS]
    query = bundle.snapshot.query_at_end(requests.users[asked], requests.times[asked], requests.context[asked])
    items = bundle.recaller.retrieve(query, _CANDIDATES).best(_CANDIDATES).items
    if not items.any():
        return {}
    top = _top(bundle, query, items)
    changed = {name: 1 - share_found(top, _top(bundle, other, items)) for name, other in _shuffles(query, items, rng)}
    return dict(sorted(changed.items(), key=lambda pair: -pair[1]))


def _shuffles(query: Query, items: Ints, rng: Generator) -> Iterator[tuple[str, Query]]:
    """A request's fields change hands among the requests, and an item's among the candidates."""
    snapshot, schema = query.snapshot, query.snapshot.schema
    donors, candidates = rng.permutation(len(query)), np.unique(items[items > 0])
    item_donors = rng.permutation(candidates)
    trends = snapshot.trends.copy()
    trends[:, candidates] = trends[:, item_donors]

    yield "history.items", replace(query, history=query.history[donors])
    yield "trends", replace(query, snapshot=replace(snapshot, trends=trends))
    for place, name in enumerate(["user", *schema.requests.fields]):
        fields = _swapped(query.fields, np.arange(len(query)), donors, schema.requests.slot_fields == place)
        yield name, replace(query, fields=fields)
    for place, name in enumerate(["item", *schema.items.fields]):
        features = _swapped(query.catalog, candidates, item_donors, schema.items.slot_fields == place)
        catalog = snapshot.items.with_arrays(features, snapshot.items.listed)
        yield name, replace(query, snapshot=replace(snapshot, items=catalog))


def _swapped(bags: Bags, rows: Ints, donors: Ints, slots: Bools) -> Bags:
    """A copy, in which `rows` have the `slots` of their `donors`."""
    numbers, weights = bags.numbers.copy(), bags.weights.copy()
    for values in (numbers, weights):
        values[rows[:, None], slots] = values[donors[:, None], slots]
    return Bags(numbers, weights)


@torch.inference_mode()
def _top(bundle: Bundle, query: Query, items: Ints) -> Ints:
    """The ranker blends in recall's scores, whose stored item vectors know nothing of a shuffle."""
    model, (features, trends, places) = bundle.recaller.retriever.model, query.distinct(items)
    scores = dots(user_vectors(model, query), model.item_vectors(features, trends).numpy(), places.astype(np.int32))
    ranked = bundle.ranker.score(query, Candidates.recalled(items, scores, Channel.GIVEN))
    return ranked.best(max(round(_TOP_SHARE * np.count_nonzero(items) / len(items)), 1)).items
