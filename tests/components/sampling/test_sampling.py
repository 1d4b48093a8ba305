import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components import columns
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.sampling.labelled import draw_ranks
from recfunnel.components.sampling.negatives import Popularity
from recfunnel.components.sampling.positives import Positives, keep_chances
from recfunnel.components.sampling.rules import KnownPositives, rules_of
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.sampling.slates import ABSENT, Slates
from tests.components.training import BARE, events_of


def test_negatives_follow_the_count_of_users_who_clicked():
    clicks = [("a", "hit"), ("a", "hit"), ("b", "hit"), ("c", "hit"), ("a", "niche")]
    rows = [
        ("a", "skipped", 0, False),
        *((user, item, time, True) for time, (user, item) in enumerate(clicks)),
    ]
    popularity = Popularity.of(Corpus.build(Dataset(events_of(rows)), BARE).whole, exponent=0.75)
    weights = np.array([0, 1, 4**0.75, 2**0.75])
    np.testing.assert_allclose(popularity.shares, weights / weights.sum())


def test_a_pool_states_each_items_true_chance_to_be_in_it(corpus):
    popularity, rng = Popularity.of(corpus.past, exponent=0.75), np.random.default_rng(0)
    pools = [popularity.draw(40, rng) for _ in range(500)]
    assert all(pool.items.min() > 0 for pool in pools)
    estimated_size = np.mean([np.exp(-pool.log_chances(pool.items)).sum() for pool in pools])
    assert estimated_size == pytest.approx(len(corpus.past.snapshot.items) - 1, rel=0.03)


def test_a_large_basket_gives_distinct_items_of_its_own_and_in_time_all_of_them():
    positives, rng = (
        Positives(np.arange(2), np.array([0, 2, 102]), np.arange(1, 103)),
        np.random.default_rng(0),
    )
    small, large = np.stack([positives.draw(np.arange(2), rng)[0] for _ in range(50)], axis=1)
    assert all(sorted(row[row > 0]) == [1, 2] for row in small)
    assert all(len(set(row)) == len(row) for row in large)
    assert set(large.ravel()) == set(range(3, 103))


def test_slates_hold_each_impression_once_beside_its_own_request(corpus):
    timeline = corpus.whole
    slates = Slates.of(timeline.outcomes, np.arange(len(timeline.outcomes.items)))
    rows = slates.rows(np.arange(len(slates)))
    assert rows[rows != ABSENT].tolist() == list(range(len(timeline.outcomes.items)))
    assert (timeline.outcomes.requests[rows] == slates.requests[:, None])[rows != ABSENT].all()


@given(st.integers(1, 3000))
def test_mined_ranks_are_distinct_and_begin_with_the_top(depth):
    for ranks in draw_ranks(3, depth, np.random.default_rng(depth)):
        assert (np.diff(ranks) > 0).all()
        assert ranks[:32].tolist() == list(range(min(depth, 32)))
        assert 0.9 * (depth - 1) <= ranks[-1] < depth


@pytest.fixture(scope="module")
def two_slates():
    """Items a to f have the numbers 1 to 6. The first slate's rows are not in the order of their positions."""
    rows = [
        ("u", "a", 0, False, "r1", 3, None, False),
        ("u", "b", 0, True, "r1", 2, 5000, False),
        ("u", "c", 0, False, "r1", 1, None, True),
        ("v", "d", 1, True, "r2", 1, 200, False),
        ("v", "e", 1, True, "r2", 2, None, False),
        ("v", "f", 1, False, "r2", 3, None, False),
    ]
    events = events_of(rows, columns.REQUEST, columns.POSITION, columns.DWELL, columns.DISLIKED)
    return Corpus.build(Dataset(events), BARE).whole


def test_a_short_dwell_is_neither_a_positive_nor_a_skip(two_slates):
    samples = Samples.draw(two_slates, BARE.updated(sampling={"min_dwell_ms": 1000}))
    assert samples.positives.items.tolist() == [2, 5]
    assert two_slates.outcomes.items[samples.slates.outcomes].tolist() == [1, 2, 3, 5, 6]


def test_above_click_keeps_only_the_skips_that_were_passed_over(two_slates):
    samples = Samples.draw(two_slates, BARE.updated(sampling={"skips": "above_click"}))
    assert two_slates.outcomes.items[samples.slates.outcomes].tolist() == [2, 3, 4, 5]


def test_thinning_follows_word2vec():
    chances = keep_chances(np.array([0, 1e-3, 4e-3, 0.1]), threshold=1e-3)
    np.testing.assert_allclose(chances, [1, 1, 3 / 4, 11 / 100])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"sampling": {"skipped": True}}, [{1, 3}, {6}]), ({"events": {"disliked": "thumb_down"}}, [{3}, {0}])],
)
def test_skips_and_dislikes_are_drawn_from_the_users_own(two_slates, settings, expected):
    [rule], rng = rules_of(two_slates, BARE.updated(**settings)), np.random.default_rng(0)
    drawn = np.hstack([rule(np.array([1, 2]), np.array([2, 4]), rng) for _ in range(10)])
    assert [set(row) for row in drawn] == expected


def test_same_field_negatives_share_the_field_and_are_never_known_positives(corpus, shop_config):
    timeline, clicked = corpus.past, corpus.past.outcomes.clicked
    [rule] = rules_of(timeline, shop_config.updated(sampling={"same_field": "category"}))
    users, positives = timeline.users_of(clicked), timeline.outcomes.items[clicked]
    drawn = KnownPositives(timeline).removed(users, rule(users, positives, np.random.default_rng(0)))
    categories = np.array([None, *timeline.snapshot.items.table["category"]])
    rows, slots = np.nonzero(drawn)
    assert len(rows) > drawn.size / 2
    assert (categories[drawn[rows, slots]] == categories[positives[rows]]).all()
    assert not set(zip(users[rows], drawn[rows, slots], strict=True)) & set(zip(users, positives, strict=True))
