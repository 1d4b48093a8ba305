from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recfunnel.components.bundle import Bundle
from recfunnel.components.errors import UserError
from recfunnel.components.explanation.grid import Grid
from recfunnel.components.explanation.labels import title_column
from recfunnel.components.explanation.results import PAST_CLICKS, Outcome
from recfunnel.components.explanation.single import explain
from recfunnel.components.funnel import Funnel
from recfunnel.components.log.records import Event, ItemNews
from recfunnel.components.log.store import EventLog
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.request import Request
from tests.components.log.records import response

ITEMS = [f"i{number:04}" for number in range(1, 151)]
HIDDEN, ADDED, USER = "i0003", "just in", "u0007"
SPACED = {"spacing": [{"column": "category", "most": 1, "window": 8}], "diversity": 0.2}
FILTERS = [{}, {}, {"brand": ["Alder", "Corvid", "Gannet"]}, {"price": {"min": 15}, "tags": ["eco", "pro"]}]

requests = st.builds(
    Request,
    user_id=st.sampled_from([None, "nobody", *(f"u{number:04}" for number in range(1, 40))]),
    context=st.sampled_from([{}, {"device": "mobile"}]),
    filter=st.sampled_from(FILTERS),
    recent_items=st.lists(st.sampled_from([*ITEMS, ADDED]), max_size=3),
)


def variant(bundle_folder, log=None, **sections):
    bundle = Bundle.load(bundle_folder)
    config = bundle.config.updated(**sections)
    recaller = Recaller.build(bundle.recaller.retriever.model, bundle.snapshot, config)
    return Funnel(replace(bundle, config=config, recaller=recaller), log)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    with EventLog(f"sqlite:///{tmp_path_factory.mktemp('log') / 'events.db'}") as log:
        added = {"title": "A new thing", "category": "tools", "brand": "Alder", "price": 20.0}
        log.upsert_items([ItemNews(HIDDEN, {}, True), ItemNews(ADDED, added, None)])
        log.add_responses([response("r", USER, ITEMS[10:20], 0.0)])
        yield log


@pytest.fixture(scope="module")
def funnels(bundle_folder, log):
    return {
        "plain": variant(bundle_folder, log),
        "spaced": variant(bundle_folder, log, rerank=SPACED),
        "no pre-rank": variant(bundle_folder, log, serving={"prerank": False}),
        "channels": variant(bundle_folder, log, channels={"trending": 20, "new_items": 5, "i2i": 10}),
    }


@given(requests, st.sampled_from([*ITEMS, ADDED]))
@settings(max_examples=60)
def test_the_parts_sum_to_the_score_that_recall_gives(funnels, asked, item_id):
    found = explain(funnels["plain"], asked, item_id)

    [recalled] = funnels["plain"].recall([replace(asked, filter={})], 1000, "none")
    if item_id != HIDDEN:
        assert found.score == pytest.approx(recalled.scores[recalled.item_ids.index(item_id)], abs=1e-6)
    assert sum(part.value for part in found.parts) == pytest.approx(found.score, abs=1e-5)
    assert np.nansum(np.array(Grid.of(found.parts).cells, float)) == pytest.approx(found.score, abs=1e-5)
    if len(found.clicks) < 10:
        of_history = sum(part.value for part in found.parts if PAST_CLICKS in part.fields)
        assert sum(click.value for click in found.clicks) == pytest.approx(of_history, abs=1e-5)


@given(
    st.sampled_from(["plain", "spaced", "no pre-rank", "channels"]),
    requests,
    st.sampled_from([1, 5, 20, 120]),
    st.sampled_from([None, "shown", "none"]),
    st.randoms(use_true_random=True),
)
@settings(max_examples=60)
def test_why_not_agrees_with_recommend(funnels, kind, asked, n, exclude, random):
    funnel = funnels[kind]
    [listed], [eligible] = (funnel.recommend([asked], count, exclude) for count in (n, 1000))

    for item_id in [*random.sample([*ITEMS, ADDED], 4), *listed.item_ids[-1:]]:
        fate = explain(funnel, asked, item_id, n, exclude).fate
        recall, last = fate.stages[0], fate.stages[-1]
        assert (fate.outcome == "recommended") == (item_id in listed.item_ids) == last.passed
        assert (fate.outcome in ("hidden", "filtered", "already_seen")) == (item_id not in eligible.item_ids)
        assert recall.of == len({*eligible.item_ids, item_id})
        scoring = [step for step in fate.stages if step.stage != "rerank"]
        assert all(before.passed == after.reached for before, after in pairwise(scoring))
        if last.passed:
            place = listed.item_ids.index(item_id)
            assert (last.rank, last.score, fate.source) == (place + 1, listed.scores[place], listed.sources[place])
        elif recall.reached:  # What the ranker would have said is what it says once the item gets that far.
            assert last.score == pytest.approx(eligible.scores[eligible.item_ids.index(item_id)], abs=1e-4)


def test_each_stage_drops_as_many_as_it_should(funnels):
    funnel, asked = funnels["spaced"], Request(USER)
    fates = {item_id: explain(funnel, asked, item_id, 10).fate for item_id in [*ITEMS, ADDED]}
    counts = Counter(fate.outcome for fate in fates.values())
    [recalled] = funnel.recall([asked], 1000)

    assert counts.keys() == set(get_args(Outcome)) - {"unknown_item", "filtered"}
    assert (counts["recommended"], counts["outranked"] + counts["spaced_out"], counts["cut_by_prerank"]) == (10, 20, 70)
    assert counts["not_recalled"] == len(recalled.item_ids) - 100
    assert [fates[item_id].stages[0].rank for item_id in recalled.item_ids] == list(range(1, len(recalled.scores) + 1))
    for fate in fates.values():
        for step in fate.stages[:3]:
            assert step.passed == (step.reached and step.rank <= step.kept)


def test_a_bar_is_named(funnels):
    def reason(item_id, asked=None, exclude=None):
        return explain(funnels["plain"], asked or Request(USER), item_id, exclude=exclude).fate.reason

    assert reason(HIDDEN) == "It is hidden, or is not in the items file."
    asked = Request(USER, filter={"brand": "Alder", "price": {"min": 50}})
    assert reason(ADDED, asked) == "It does not pass the filter on price."
    assert reason(ADDED, Request(recent_items=[ADDED])) == 'The user has clicked it, and exclude is "clicked".'
    shown = {reason(item_id, exclude="shown") for item_id in ITEMS[10:20]}
    assert 'The user has been shown it, and exclude is "shown".' in shown


def test_an_item_outside_the_index_is_not_blamed_on_its_score(bundle_folder, funnel):
    strict, asked = variant(bundle_folder, channels={"min_clicks": 3}), Request(USER)
    [every], [indexed] = (each.recall([asked], 100) for each in (funnel, strict))
    left_out = next(item_id for item_id in every.item_ids if item_id not in indexed.item_ids)
    assert "channels.min_clicks" in explain(strict, asked, left_out).fate.reason


def test_in_a_large_catalogue_no_rank_below_recalls_cut_is_sought(bundle_folder):
    funnel = variant(bundle_folder, recall={"exact_up_to": 10})
    worst = funnel.recall([Request()], 1000)[0].item_ids[-1]
    fate = explain(funnel, Request(), worst).fate
    assert (fate.outcome, fate.stages[0].rank) == ("not_recalled", None)
    assert fate.reason.startswith("Recall put it below the cut, and kept 100.")


def test_features_and_clicks_are_in_the_users_words(funnel, small_shop):
    user, item = small_shop.shoppers.table.row(6, named=True), small_shop.catalogue.table.row(0, named=True)
    found = explain(funnel, Request(USER, {"device": "mobile"}), item["item_id"])

    assert (found.title, found.new_user, found.model) == (item["title"], False, "recall")
    assert found.features["user.age_group"] == user["age_group"]
    assert found.features["context.device"] == "mobile"
    assert found.features["item.tags"] == ", ".join(item["tags"])
    low, high = map(float, found.features["item.price"].split(" to "))
    assert low < item["price"] <= high
    clicked = small_shop.dataset().events.filter(user_id=USER, clicked=True)["item_id"]
    assert found.clicks
    assert {click.item_id for click in found.clicks} <= set(clicked)


def test_strangers_get_sensible_answers(funnel):
    stranger, nothing = explain(funnel, Request("nobody"), ITEMS[0]), explain(funnel, Request(USER), "nothing")
    assert (stranger.new_user, stranger.clicks, stranger.features["history.clicks"]) == (True, [], "0")
    assert stranger.score == explain(funnel, Request(), ITEMS[0]).score
    assert (nothing.fate.outcome, nothing.score, nothing.parts) == ("unknown_item", None, [])
    with pytest.raises(UserError, match="Ids are strings"):
        explain(funnel, Request(USER), 7)


def test_a_click_counts_at_once_and_a_forgotten_user_leaves_nothing(funnels, log, small_shop):
    funnel, asked = funnels["plain"], Request("u0300")
    log.add_events([Event("u0300", ITEMS[0], True, small_shop.end)])
    assert ITEMS[0] in [click.item_id for click in explain(funnel, asked, ITEMS[1]).clicks]

    log.forget("u0300")
    found, anonymous = explain(funnel, asked, ITEMS[1]), explain(funnel, Request(), ITEMS[1])
    assert replace(found, user_id=None, features=found.features | {"user_id": None}) == anonymous


@pytest.mark.parametrize(
    ("columns", "title"),
    [(["id", "brand_name", "Title"], "Title"), (["id", "brand_name", "prod_name"], "prod_name"), (["name"], None)],
)
def test_the_title_is_a_column_named_like_one(shop_config, columns, title):
    assert title_column(columns, shop_config.updated(items={"categorical": ["brand_name"]})) == title
