import math
from collections import Counter
from dataclasses import asdict

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from recfunnel.components.log import frames, traffic
from recfunnel.components.log.attribution import attribute
from recfunnel.components.log.records import Event
from recfunnel.components.log.traffic import Health, Traffic, user_totals
from tests.components.log.records import click, impression, response

WINDOW = 10
KEYS = {"time": pl.Float64, "user_id": pl.String, "request_id": pl.String}
users, items, times = st.sampled_from("uv"), st.sampled_from("abc"), st.integers(0, 30)


@st.composite
def small_logs(draw):
    """Times are distinct, so that "the latest" is never a matter of taste."""
    routes, lists = st.sampled_from(["recommend", "recommend", "rank"]), st.lists(items, unique=True)
    answers = [
        response(str(n), draw(users), draw(lists), draw(times) + n / 64, draw(routes))
        for n in range(draw(st.integers(0, 5)))
    ]
    requests = st.sampled_from([None, None, "0", "1", "2", "the site's own"])
    events = [
        Event(draw(users), draw(items), draw(st.booleans()), draw(times) + (8 + n) / 64, None, draw(requests))
        for n in range(draw(st.integers(0, 10)))
    ]
    return answers, events


def plain_counts(answers, events):
    """(impressions, clicks) of each response, by the rules as the manual states them."""
    returned = [(r.request_id, r.user_id, item, r.time, r.request_id) for r in answers for item in r.item_ids]

    def named(event, exposures):
        return [e[4] for e in exposures if event.request_id and e[:3] == (event.request_id, *pair(event))]

    def latest(event, exposures):
        near = [e for e in exposures if e[1:3] == pair(event) and 0 <= event.time - e[3] <= WINDOW]
        return [e[4] for e in sorted(near, key=lambda e: -e[3])]

    def pair(event):
        return event.user_id, event.item_id

    reports = [
        (e.request_id, *pair(e), e.time, [*named(e, returned), *latest(e, returned), None][0])
        for e in events
        if not e.clicked
    ]
    reported = {report[4] for report in reports}
    assumed = {r.request_id for r in answers if r.route == "recommend"} - reported
    shown = reports + [e for e in returned if e[4] in assumed]
    clicked = set()
    for e in filter(lambda e: e.clicked, events):
        own = sorted(set(named(e, reports)) - {None}) or named(e, reports)
        clicked.add(([*named(e, returned), *own, *latest(e, shown), None][0], e.item_id))
    clicked = {(request, item) for request, item in clicked if request in assumed | reported}
    seen = Counter(request for request, _ in clicked | {(e[4], e[2]) for e in shown})
    clicks = Counter(request for request, _ in clicked)
    return [(seen[r.request_id], clicks[r.request_id]) for r in answers]


@settings(max_examples=300)
@given(small_logs())
def test_attribution_agrees_with_a_plain_reading_of_the_rules(small_log):
    answers, events = small_log
    attribution = attribute(
        pl.DataFrame(list(map(asdict, answers)), KEYS | {"route": pl.String, "item_ids": pl.List(pl.String)}),
        pl.DataFrame(list(map(asdict, events)), KEYS | {"item_id": pl.String, "clicked": pl.Boolean}),
        WINDOW,
    )
    assert attribution.counts().select("impressions", "clicks").rows() == plain_counts(answers, events)


def test_totals_follow_the_rules_of_exposure(log, monkeypatch):
    monkeypatch.setattr(frames, "_PAGE", 3)
    enrolled = {"experiment": "salt", "arm": "challenger"}
    names = ["by id", "by time", "too late", "twice", "reported", "ignored"]
    log.add_responses([response(name, name, "abc", 100, **enrolled) for name in names])
    log.add_responses([response(name, name, "abc", 100, "rank", **enrolled) for name in ("rank", "rank, reported")])
    log.add_responses([response("outsider", "outsider", "ab", 100), response("anonymous", None, "ab", 100)])
    log.add_events(
        [
            click("by id", "a", 150, request_id="by id"),
            click("by time", "a", 110),
            click("too late", "a", 111),
            *[click("twice", "a", 101)] * 2,
            *[impression("reported", "a", 101, request_id="reported")] * 2,
            click("reported", "b", 102, request_id="reported"),
            click("rank", "a", 101, request_id="rank"),
            impression("rank, reported", "c", 101),
            click("rank, reported", "c", 102),
        ]
    )
    totals = user_totals(log, WINDOW, 0, 200, "salt")
    assert set(totals["arm"]) == {"challenger"}
    assert {user: (clicks, shown) for user, _, clicks, shown in totals.rows()} == {
        "by id": (1, 3),
        "by time": (1, 3),
        "too late": (0, 3),
        "twice": (1, 3),
        "reported": (1, 2),
        "ignored": (0, 3),
        "rank": (0, 0),
        "rank, reported": (1, 1),
    }
    assert set(user_totals(log, WINDOW, -math.inf, math.inf, None)["user_id"]) == {*totals["user_id"], "outsider"}
    assert user_totals(log, WINDOW, 500, 600, "salt").schema == totals.schema


def test_a_click_is_not_counted_in_two_spans(log):
    log.add_responses([response("1", "u", "a", 99), response("2", "u", "a", 100)])
    log.add_events([click("u", "a", 101)])
    assert [user_totals(log, WINDOW, *span, None)["clicks"].item() for span in ((0, 100), (100, 200))] == [0, 1]


def test_health_and_traffic(log):
    assert traffic.health(log, "salt") == {}
    assert traffic.first_response(log, "salt") is traffic.last_received(log) is None
    log.add_responses(
        [response(str(n), str(n % 7), "a", n, experiment="salt", seconds=n, failed=n < 3) for n in range(101)]
    )
    log.add_responses([response("x", "x", "a", 50, arm="challenger", experiment="salt"), response("y", None, "a", -5)])
    received = log.clock()
    log.add_events([click("1", "a", 7), click("1", "a", 9), impression("1", "a", 20)])
    assert traffic.health(log, "salt") == {
        "champion": Health(101, 7, 3, 95),
        "challenger": Health(1, 1, 0, 0),
    }
    assert traffic.health(log, "salt", 98, 99) == {"champion": Health(1, 1, 0, 98)}
    assert traffic.traffic(log, end=50) == Traffic(51, 7, -5, 2)
    assert (traffic.first_response(log, "salt"), traffic.newest_response(log)) == (0, 100)
    assert traffic.last_received(log) == (-5, received)


def test_feedback_warns_when_clicks_never_came_or_have_stopped(log):
    assert traffic.feedback(log).warning is None
    log.add_responses([response(str(n), "u", "a", n) for n in range(3)])
    assert "the last 3 responses" in traffic.feedback(log).warning
    log.add_events([click("u", "a", 1)])
    assert traffic.feedback(log) == traffic.Feedback(1, 1, None)
    log.add_responses([response(str(n), "u", "a", n) for n in range(3, 100)])
    assert "the last 98 responses" in traffic.feedback(log).warning
