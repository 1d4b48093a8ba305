"""What the funnel promises, on a model of the simulated shop."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.columns import CLICKED, ITEM, USER
from recfunnel.components.errors import UserError
from recfunnel.components.funnel import Funnel
from recfunnel.components.request import Request
from recfunnel.components.trace import Trace

YEAR = 365 * 86_400


@pytest.fixture(scope="module")
def data(small_shop):
    return small_shop.dataset()


def requests_of(data):
    users = st.sampled_from([*data.users[USER], "stranger", None])
    context = st.sampled_from([{}, {"device": "mobile"}, {"device": "toaster"}])
    return st.builds(Request, users, context, st.sampled_from([None, 0.0, 2e9]))


@given(draws=st.data(), n=st.integers(1, 200), exclude=st.sampled_from(["clicked", "shown", "none"]))
@pytest.mark.parametrize("route", ["recommend", "recall"])
def test_a_list_has_exactly_the_eligible_items_that_fit(funnel, data, route, draws, n, exclude):
    requests = draws.draw(st.lists(requests_of(data), min_size=1, max_size=3))
    barred = data.events.filter(pl.col(CLICKED) if exclude == "clicked" else pl.lit(exclude == "shown"))
    for request, ranking in zip(requests, getattr(funnel, route)(requests, n, exclude), strict=True):
        eligible = set(data.items[ITEM]) - set(barred.filter(pl.col(USER).eq_missing(request.user_id))[ITEM])
        assert len(set(ranking.item_ids)) == len(ranking.item_ids) == min(n, len(eligible))
        assert set(ranking.item_ids) <= eligible
        assert np.isfinite(ranking.scores).all()
        assert ranking.scores == sorted(ranking.scores, reverse=True)


@pytest.mark.parametrize("exclude", ["clicked", "none"])
def test_a_batch_answers_as_single_requests_do(funnel, data, exclude):
    requests = [Request(user) for user in data.users[USER][:150]]
    for request, together in zip(requests, funnel.recommend(requests, 10, exclude), strict=True):
        [alone] = funnel.recommend([request], 10, exclude)
        assert alone.item_ids == together.item_ids
        assert alone.scores == pytest.approx(together.scores, abs=1e-4)


@given(draws=st.data())
@pytest.mark.parametrize("route", ["rank", "prerank"])
def test_given_items_all_come_back_with_scores_of_their_own_and_unknown_ones_last(funnel, data, route, draws):
    request, order = draws.draw(requests_of(data)), getattr(funnel, route)
    items = draws.draw(st.lists(st.sampled_from([*data.items[ITEM][:12], "new", "007"]), unique=True))
    together, *alone = order([request] * (len(items) + 1), [items, *([item] for item in items)])
    expected = {ranking.item_ids[0]: ranking.scores[0] for ranking in alone}
    assert dict(zip(together.item_ids, together.scores, strict=True)) == pytest.approx(expected, abs=1e-4)
    is_unknown = [item in ("new", "007") for item in together.item_ids]
    assert is_unknown == sorted(is_unknown)


def test_a_context_value_counts_however_it_is_spelled(funnel):
    plain, spaced, absent = funnel.recommend(
        [Request(None, {"device": name}) for name in ("mobile", " mobile ", None)], 5
    )
    assert spaced.scores == pytest.approx(plain.scores)
    assert absent.scores != pytest.approx(plain.scores)


@pytest.mark.parametrize(
    "ask",
    [
        lambda funnel: funnel.recommend([Request(7)], 5),
        lambda funnel: funnel.rank([Request()], [["i0001", 7]]),
        lambda funnel: funnel.similar_items(7, 5),
    ],
)
def test_a_number_is_not_taken_for_an_unknown_id(funnel, ask):
    with pytest.raises(UserError, match="give '7'"):
        ask(funnel)


def true_click_rate(shop, users, lists):
    pairs = [(user, item) for user, items in zip(users, lists, strict=True) for item in items]
    return shop.click_probability(*zip(*pairs, strict=True), shop.end).mean()


@pytest.mark.parametrize("years_later", [0, 3])
def test_recommendations_beat_popularity_however_late_they_are_asked_for(funnel, small_shop, data, years_later):
    users = data.events[USER].unique(maintain_order=True).to_list()
    rankings = funnel.recommend([Request(user, at=small_shop.end + years_later * YEAR) for user in users], 5)
    popular = data.events.filter(CLICKED)[ITEM].value_counts().sort("count", ITEM)[ITEM][-5:].to_list()
    ours = true_click_rate(small_shop, users, [ranking.item_ids for ranking in rankings])
    assert ours > 1.2 * true_click_rate(small_shop, users, [popular] * len(users))


def poisoned(folder, stage):
    funnel = Funnel.load(folder)
    bundle = funnel.bundle
    model = {"recall": bundle.recaller.retriever.model, "prerank": bundle.student, "rank": bundle.ranker}[stage]
    for parameter in model.parameters():
        parameter.data.fill_(np.nan)
    return funnel


@pytest.mark.parametrize("stage", ["recall", "prerank", "rank"])
def test_a_failed_stage_is_an_error_unless_the_trace_forgives_it(bundle_folder, data, stage):
    funnel, trace = poisoned(bundle_folder, stage), Trace(forgiving=True)
    request = Request(data.events.filter(CLICKED)[USER][0], filter={"price": {"min": 10}})
    with pytest.raises(FloatingPointError):
        funnel.recommend([request], 10)
    [ranking] = funnel.recommend([request], 10, trace=trace)
    clicked = data.events.filter(CLICKED, user_id=request.user_id)[ITEM]
    assert list(trace.failures) == [stage]
    assert len(set(ranking.item_ids) & set(data.items.filter(pl.col("price") >= 10)[ITEM]) - set(clicked)) == 10
    if stage == "rank":
        assert ranking.item_ids == funnel.prerank([request], [ranking.item_ids])[0].item_ids


@given(st.lists(st.floats(width=32, allow_nan=False).filter(bool), min_size=1, max_size=40), st.integers(1, 50))
def test_the_best_are_in_order_of_score_and_then_of_number(scores, count):
    items = np.arange(len(scores), 0, -1)
    best = Candidates.recalled(items[None], np.array([scores], np.float32), Channel.U2I).best(count)
    assert best.items[0].tolist() == items[np.lexsort([items, -np.array(scores)])][:count].tolist()
