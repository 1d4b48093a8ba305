from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.funnel import Funnel
from recfunnel.components.recall.sources import directions
from recfunnel.components.request import Request

USERS = [Request(f"u{number:04}") for number in range(1, 30)]


def configured(funnel, **sections):
    return Funnel(replace(funnel.bundle, config=funnel.bundle.config.updated(**sections)))


@given(
    user=st.sampled_from(USERS),
    column=st.sampled_from(["category", "tags"]),
    most=st.integers(1, 3),
    window=st.integers(2, 8),
)
def test_each_place_goes_to_the_best_item_that_keeps_the_rule(funnel, user, column, most, window):
    cells = funnel.bundle.catalog.table.select("item_id", column).iter_rows()
    values = {item: set(cell if column == "tags" else [cell]) for item, cell in cells}
    [plain] = funnel.recommend([user], 30)
    rule = {"column": column, "most": most, "window": window}
    [spaced] = configured(funnel, rerank={"spacing": [rule]}).recommend([user], 30)
    assert sorted(spaced.scores, reverse=True) == plain.scores
    for place, item in enumerate(spaced.item_ids):
        before = [values[each] for each in spaced.item_ids[max(place - window + 1, 0) : place]]
        left = [each for each in plain.item_ids if each not in spaced.item_ids[:place]]
        breaches = [sum(sum(value in other for other in before) >= most for value in values[each]) for each in left]
        assert item == left[np.argmin(breaches)]


def test_diversity_keeps_the_best_item_and_makes_the_rest_less_alike(funnel):
    catalog, unit = funnel.bundle.catalog, directions(funnel.bundle.recaller.retriever.vectors)

    def likeness(rankings):
        pairs = [pair for each in rankings for pair in combinations(unit[catalog.vocabulary.numbers(each.item_ids)], 2)]
        return np.mean([one @ other for one, other in pairs])

    lists = [configured(funnel, rerank={"diversity": share}).recommend(USERS, 8) for share in (0, 0.4, 0.8)]
    assert likeness(lists[0]) > likeness(lists[1]) > likeness(lists[2])
    assert [each.item_ids[0] for each in lists[0]] == [each.item_ids[0] for each in lists[2]]


@pytest.mark.parametrize("passing", [[], ["i0001"]])
def test_a_short_list_stays_short(funnel, passing):
    reranked = configured(funnel, rerank={"diversity": 0.5, "spacing": [{"column": "brand"}]})
    assert reranked.recommend([Request(filter={"item_id": passing})], 5)[0].item_ids == passing


def test_with_prerank_off_the_ranker_sees_all_that_was_recalled(funnel):
    off, wide = configured(funnel, serving={"prerank": False}), configured(funnel, serving={"prerank_candidates": 100})
    assert [each.item_ids for each in off.recommend(USERS, 30)] == [each.item_ids for each in wide.recommend(USERS, 30)]
