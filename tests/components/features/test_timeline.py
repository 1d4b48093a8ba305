import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components import columns
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.numbering import numbered
from recfunnel.components.features.timeline import Timeline, request_starts
from recfunnel.components.live.queries import live_query
from recfunnel.components.request import Request
from tests.components.training import BARE, events_of

DEVICE = columns.context("device")
USERS, ITEMS = list("abc"), list("12345")
CONFIG = BARE.updated(events={"context": ["device"]}, items={"path": "items.csv", "lists": ["tags"]})
CATALOG = pl.DataFrame({columns.ITEM: ITEMS, "tags": [["x"], ["x", "y"], ["y"], None, ["x"]]})
FITTED = Corpus.build(
    Dataset(
        events_of(
            [(USERS[n % 3], ITEMS[n % 5], n * n, n % 2 == 0, "tv" if n % 4 else "phone") for n in range(40)],
            DEVICE,
        ),
        items=CATALOG,
    ),
    CONFIG,
).whole.snapshot

outcomes = st.tuples(st.sampled_from(ITEMS), st.booleans())
rows = st.tuples(
    st.sampled_from(USERS),
    outcomes,
    st.sampled_from([0, 0, 1, 300]),
    st.sampled_from(["tv", "phone", None]),
    st.sampled_from(["r1", "r2", "r3", None]),
)


def log_of(drawn):
    times = np.cumsum([wait for _, _, wait, _, _ in drawn]).tolist()
    listed = [
        (user, item, time, clicked, device, request)
        for (user, (item, clicked), _, device, request), time in zip(drawn, times, strict=True)
    ]
    return events_of(listed, DEVICE, columns.REQUEST).cast({DEVICE: pl.String, columns.REQUEST: pl.String})


def timeline_of(events):
    events = numbered(events, FITTED.users.vocabulary, FITTED.items.vocabulary)
    return Timeline.build(events, FITTED.schema, FITTED.users, FITTED.items)


def request_of(timeline, start):
    return timeline.query(np.flatnonzero(timeline.requests.first_events == start)[:1])


def own_features(query):
    every_item = np.arange(1, len(ITEMS) + 1)[None]
    crosses, recent = query.crosses(every_item), query.history.recent_clicks
    seen = query.history.excluded(every_item, "shown")
    return [
        query.fields.numbers,
        query.fields.weights,
        recent.items,
        recent.times,
        crosses.shared,
        crosses.totals,
        seen,
    ]


def all_features(query):
    return [*own_features(query), query.trends(np.arange(1, len(ITEMS) + 1)[None])]


@given(st.lists(rows, min_size=1, max_size=25), st.data())
def test_later_events_and_the_rest_of_the_request_change_no_feature(drawn, data):
    events = log_of(drawn)
    start = data.draw(st.sampled_from(request_starts(events).tolist()))
    # From the request's first row on, everything but who asks, when and in what context is drawn anew.
    user, _, wait, device, request = drawn[start]
    same_request = [(user, outcome, 0, device, request) for outcome in data.draw(st.lists(outcomes, max_size=3))]
    changed = [*drawn[:start], (user, data.draw(outcomes), wait, device, request), *same_request]
    changed += data.draw(st.lists(rows, max_size=10))

    before, after = (request_of(timeline_of(log), start) for log in (events, log_of(changed)))
    np.testing.assert_equal(all_features(before), all_features(after))


@given(st.lists(rows, min_size=2, max_size=25), st.data())
def test_serving_at_the_end_of_a_log_makes_the_features_that_training_saw(drawn, data):
    events = log_of([(*drawn[0][:4], None), *drawn[1:]])
    start = data.draw(st.sampled_from([start for start in request_starts(events).tolist() if start]))
    asked = events.row(start, named=True)
    request = Request(asked[columns.USER], {"device": asked[DEVICE]}, asked[columns.TIME])

    served = live_query(timeline_of(events.head(start)).snapshot, [request])
    np.testing.assert_equal(own_features(served), own_features(request_of(timeline_of(events), start)))


def test_without_request_ids_a_tie_knows_the_rows_above_it():
    events = events_of([("a", "1", 5, True, "tv"), ("a", "2", 5, True, "tv"), ("a", "3", 5, True, "tv")], DEVICE)
    recent = timeline_of(events).query(np.arange(3)).history.recent_clicks
    assert recent.items.tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 2]]


def test_a_row_that_comes_late_for_its_request_is_unknown_to_requests_in_between():
    listed = [
        ("a", "1", 0, True, "tv", "r1"),
        ("a", "2", 10, True, "tv", "r2"),
        ("a", "3", 20, True, "tv", "r1"),
    ]
    second = request_of(timeline_of(events_of(listed, DEVICE, columns.REQUEST)), start=1)
    assert second.history.recent_clicks.items.tolist() == [[0, 1]]
