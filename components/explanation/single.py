"""Explains one item to one request."""

import numpy as np

from recfunnel.components.batching import item_numbers, require_count
from recfunnel.components.columns import ITEM, USER
from recfunnel.components.config.serving import Exclude
from recfunnel.components.explanation import labels
from recfunnel.components.explanation.fate import UNKNOWN_ITEM, fate_of
from recfunnel.components.explanation.journey import Journey
from recfunnel.components.explanation.results import MODEL, Explanation, PastClick
from recfunnel.components.explanation.terms import ItemSide, as_parts, click_shares, user_side
from recfunnel.components.funnel import Funnel
from recfunnel.components.request import Request
from recfunnel.components.trace import Trace

_CLICKS_TOLD = 10


def explain(funnel: Funnel, request: Request, item_id: str, n: int = 20, exclude: Exclude | None = None) -> Explanation:
    """The fate is the one that the item has in `funnel.recommend([request], n, exclude)`."""
    require_count(n)
    rule, trace = exclude or funnel.bundle.config.serving.exclude, Trace()
    query = funnel.live.query([request], rule, trace)
    bundle, catalog = funnel.bundle, funnel.live.catalog  # After the query, which takes in the log's upserts.
    [item], model = item_numbers(bundle.snapshot, [item_id]).tolist(), bundle.recaller.retriever.model
    asked = request.user_id, item_id
    is_new, features = labels.is_new_user(query), {USER: request.user_id, **labels.request_features(query)}
    if not item:
        return Explanation(*asked, None, is_new, UNKNOWN_ITEM, MODEL, None, [], [], features)

    funnel.run(query, n, rule, trace)
    journey = Journey(bundle, query, trace, item, n, rule)
    fate = fate_of(journey, request, catalog)

    side = ItemSide.of(model, bundle.snapshot, journey.alone)
    parts = as_parts(bundle.snapshot.schema, side.terms(user_side(model, query))[0])
    features |= {ITEM: item_id, **labels.decoded(bundle.snapshot.schema.items, query.catalog.numbers[item])}

    shares = click_shares(model, query, side)
    clicked = np.array(sorted(shares, key=lambda number: -abs(shares[number]))[:_CLICKS_TOLD], np.int64)
    title, *titles = labels.titles(catalog.rows(np.append(item, clicked)), bundle.config)
    told = [shares[number] for number in clicked.tolist()]
    clicks = map(PastClick, bundle.catalog.vocabulary.ids(clicked), titles, told, strict=True)
    return Explanation(*asked, title, is_new, fate, MODEL, fate.stages[0].score, parts, list(clicks), features)
