import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.features.crosses import cross
from recfunnel.components.features.fields import Bags, Category, Layout, Tags
from recfunnel.components.features.history import History
from recfunnel.components.features.trends import TRENDS, TrendClock

LAYOUT = Layout(id_count=5, fields={"tags": Tags(tags=Category(names=("x", "y")), slots=2)})
FEATURES = Bags.join([Bags.of(np.arange(5)), LAYOUT.encode({"tags": [None, ["x"], ["x", "y"], ["y"], None]}, 5)])


def history_of(items, times, clicked):
    bounds = np.array([0]), np.array([len(items)])
    return History(np.array(items, np.int32), np.array(times, float), np.array(clicked, bool), *bounds)


def test_crosses_match_tallies_worked_out_by_hand():
    history = history_of([1, 3, 4, 1], times=[70, 80, 85, 90], clicked=[True, False, False, True])
    crosses = cross(history, np.array([100.0]), np.array([[1, 2, 4]]), FEATURES, LAYOUT, ages=(10.0, 30.0))
    item_1 = np.array([2, 2, 10 / 40 + 10 / 20, 30 / 60 + 30 / 40, 0.8 + 1])
    skip, nothing = np.array([1, 0, 0, 0, 0]), np.zeros(5)
    # Item 2 has both tags, so it gets their mean. Two items with no tag share nothing.
    expected = [[item_1, item_1], [nothing, (item_1 + skip) / 2], [skip, nothing]]
    np.testing.assert_allclose(crosses.shared[0], expected, rtol=1e-5)
    np.testing.assert_allclose(crosses.totals[0], item_1 + 2 * skip, rtol=1e-5)


@given(
    st.lists(st.tuples(st.integers(1, 30), st.booleans()), max_size=80),
    st.sets(st.integers(1, 30), min_size=1),
)
def test_exclusion_finds_exactly_what_the_rule_names(events, asked):
    history = history_of([item for item, _ in events], range(len(events)), [clicked for _, clicked in events])
    items = np.array(sorted(asked), np.int32)
    barred = {
        "none": set(),
        "shown": {item for item, _ in events},
        "clicked": {item for item, hit in events if hit},
    }
    for rule, expected in barred.items():
        assert set(items[history.excluded(items[None], rule)[0]]) == expected & asked
        assert set(items[history.excluded_of_shared(items, rule)[0]]) == expected & asked


def test_trends_know_only_earlier_periods_and_fade_by_events():
    clock = TrendClock(period=2, half_lives=(2, 4, 1e12))
    trends = clock.trends(np.array([1, 1, 2, 2, 2]), np.array([True, True, True, False, False]), np.ones(5, bool), 3)
    counts = np.expm1(2 * trends)
    np.testing.assert_allclose(counts[:, 1, TRENDS.index("clicks_fast")], [0, 2, 1, 0.5**0.5], rtol=1e-5)
    np.testing.assert_allclose(counts[:, 2, TRENDS.index("shown_slow")], [0, 0, 2, 3], rtol=1e-5)
    never_shown, always_clicked, mostly_skipped = trends[-1, :, TRENDS.index("click_rate")]
    assert mostly_skipped < never_shown == 0 < always_clicked
