"""A funnel that follows the log answers as one whose snapshot already had it all."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from recfunnel.components.errors import UserError
from recfunnel.components.funnel import Funnel
from recfunnel.components.log.database import LogUnavailable
from recfunnel.components.log.merging import merged
from recfunnel.components.log.records import Event, ItemNews
from recfunnel.components.refresh import refreshed
from recfunnel.components.request import Request
from recfunnel.components.trace import Trace

USER = "u0001"


def scores(funnel, request, route="recommend"):
    [ranking] = getattr(funnel, route)([request], 1000)
    return dict(zip(ranking.item_ids, ranking.scores, strict=True))


def test_logged_events_make_the_history_that_a_snapshot_would_have(live, log, small_shop):
    data, end = small_shop.dataset(), small_shop.end
    events = [("i0003", end + 9, True), ("i0004", small_shop.start + 5, True), ("i0005", end + 1, False)]
    log.add_events([Event(USER, item, clicked, time) for item, time, clicked in [*events, ("i0003", end + 8, False)]])
    added = pl.DataFrame(events, ["item_id", "timestamp", "clicked"], orient="row").with_columns(user_id=pl.lit(USER))
    whole = pl.concat([data.events, added], how="diagonal_relaxed").sort("timestamp", maintain_order=True)
    later = refreshed(live.bundle, replace(data, events=whole)).snapshot
    # Trends wait for a refresh.
    later = Funnel(replace(live.bundle, snapshot=replace(later, trends=live.bundle.snapshot.trends)))
    assert scores(live, Request(USER)) == pytest.approx(scores(later, Request(USER)), abs=1e-5)


def test_an_upserted_item_scores_as_it_would_after_a_refresh(live, log, funnel, small_shop):
    data = small_shop.dataset()
    twin = data.items.row(0, named=True) | {"item_id": "twin"}
    log.upsert_items([ItemNews("twin", {k: v for k, v in twin.items() if k != "item_id"}, None)])
    log.upsert_items([ItemNews("i0002", {"price": 9999.0}, None)])
    price = pl.when(pl.col("item_id") == "i0002").then(9999.0).otherwise("price").alias("price")
    items = pl.concat([data.items.with_columns(price), pl.DataFrame([twin], data.items.schema)])
    later = Funnel(refreshed(funnel.bundle, replace(data, items=items)))
    for route in ("recall", "recommend"):
        assert scores(live, Request(USER), route) == pytest.approx(scores(later, Request(USER), route), abs=1e-4)
    assert scores(live, Request(USER)) != pytest.approx(scores(funnel, Request(USER)), abs=1e-4)
    assert live.similar_items("twin", 5).item_ids == later.similar_items("twin", 5).item_ids


def test_items_can_be_added_a_few_at_a_time_far_past_the_catalogue_and_filtered_by_new_columns(live, log):
    with pytest.raises(UserError, match="no column"):
        live.recommend([Request(filter={"batch": 0})], 5)
    for batch in range(5):
        log.upsert_items([ItemNews(f"{batch}-{n}", {"batch": str(batch)}, None) for n in range(70)])
        assert set(scores(live, Request(USER, filter={"batch": batch}))) == {f"{batch}-{n}" for n in range(70)}
    log.add_events([Event(USER, "4-0", True, 1e9)])
    assert len(scores(live, Request(USER, filter={"batch": {"min": 3}}))) == 139


def test_a_hidden_item_is_in_no_list_until_it_is_shown_again(live, log):
    [best] = live.recommend([Request()], 1)[0].item_ids
    log.upsert_items([ItemNews(best, {}, True)])
    log.upsert_items([ItemNews(best, {"title": "Still hidden"}, None)])
    assert best not in scores(live, Request()) | scores(live, Request(USER, filter={"item_id": best}))
    assert best not in live.similar_items("i0100", 1000).item_ids
    assert live.audience(best, 5) == {}
    log.upsert_items([ItemNews(best, {}, False)])
    assert live.recommend([Request()], 1)[0].item_ids == [best]


def test_a_profile_counts_the_same_from_the_log_as_from_the_request(live, log, small_shop):
    profile = {"age_group": small_shop.dataset().users["age_group"][0], "average_order": 80.0}
    stranger, given = scores(live, Request("new")), scores(live, Request("new", user_features=profile))
    log.upsert_users({"new": profile})
    assert scores(live, Request("new")) == given != stranger


def test_recent_items_count_as_clicks_and_only_once(live, log, small_shop):
    request = Request("new", at=small_shop.end, recent_items=["i0003", "unknown"])
    given = scores(live, request)
    log.add_events([Event("new", "i0003", True, small_shop.end)])
    assert "i0003" not in given
    assert scores(live, request) == scores(live, replace(request, recent_items=())) == given


def test_a_forgotten_user_is_a_stranger_and_in_no_audience(live, log):
    [user, clicker, *_] = live.audience("i0003", 5)
    log.forget(user)
    log.add_events([Event(clicker, "i0003", True, 1e9)])
    assert scores(live, Request(user, at=2e9)) == scores(live, Request(at=2e9))
    assert len(audience := live.audience("i0003", 5)) == 5
    assert not {user, clicker} & set(audience)


def test_a_forgotten_user_who_comes_back_is_a_stranger_after_a_refresh_too(funnel, log, small_shop):
    data = small_shop.dataset()
    user = data.events.filter("clicked")["user_id"].mode().sort()[0]
    log.forget(user)
    log.add_events([Event(name, "i0003", True, log.clock() + 1) for name in (user, "newcomer")])
    later = Funnel(refreshed(funnel.bundle, merged(data, log, funnel.bundle.config, log.clock(), None, None)))
    assert scores(later, Request(user)) == scores(later, Request("newcomer"))


def test_recent_items_that_a_snapshot_has_already_count_once(funnel, small_shop):
    clicks = small_shop.dataset().events.filter("clicked")
    user = clicks["user_id"].mode().sort()[0]
    again = Request(user, recent_items=clicks.filter(user_id=user)["item_id"].tail(3).to_list())
    assert scores(funnel, again) == scores(funnel, Request(user))


def test_upserts_are_typed_as_a_refresh_under_a_later_config_typed_the_table(funnel, log, small_shop):
    data = small_shop.dataset()
    items = data.items.with_columns(stock=pl.lit(1.0), sizes=pl.lit(["M"]))
    later = Funnel(refreshed(funnel.bundle, replace(data, items=items)), log)
    log.upsert_items(
        [ItemNews("i0001", {"stock": "n/a", "sizes": "S|XL"}, None), ItemNews("i0002", {"stock": "7"}, None)]
    )
    assert list(scores(later, Request(filter={"sizes": "XL"}))) == ["i0001"]
    assert list(scores(later, Request(filter={"stock": {"min": 2}}))) == ["i0002"]


def test_a_new_item_copies_no_array_of_the_catalogue(live, log):
    def arrays(bundle):
        features = vars(bundle.catalog.features).values()
        return [bundle.recaller.retriever.vectors, bundle.student_vectors, bundle.snapshot.trends, *features]

    before = arrays(live.bundle)
    log.upsert_items([ItemNews("lamp", {}, None)])
    assert "lamp" in scores(live, Request())
    assert all(map(np.shares_memory, before, arrays(live.bundle), strict=True))


def test_a_log_that_was_slow_to_fail_is_rested_and_then_asked_again(live, log, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def time_out(*_):
        clock.now += 2
        raise LogUnavailable("It is down.")

    def failures():
        live.recommend([Request(USER)], 5, trace=(trace := Trace(forgiving=True)))
        return list(trace.failures)

    monkeypatch.setattr("recfunnel.components.live.state.time", clock)
    with monkeypatch.context() as down:
        down.setattr(log, "item_news", time_out)
        assert (failures(), failures(), clock.now) == (["log"], ["log"], 2)
    clock.now += 10
    assert failures() == []


def test_threads_can_share_a_funnel_while_items_are_added(live, log):
    def add_and_ask(number):
        log.upsert_items([ItemNews(item_id := f"new {number}", {}, None)])
        return list(scores(live, Request(USER, filter={"item_id": item_id}))) == [item_id]

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(add_and_ask, range(60)))
