import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.data.dataset import Dataset
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.sampling.labelled import draw_ranks
from recfunnel.components.sampling.negatives import Popularity
from recfunnel.components.sampling.positives import Positives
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
    estimated_size = np.mean([np.exp(-pool.log_chances).sum() for pool in pools])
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
    slates = Slates.of(timeline, np.arange(len(timeline.requests)))
    rows = slates.rows(np.arange(len(slates)))
    assert rows[rows != ABSENT].tolist() == list(range(len(timeline.outcomes.items)))
    assert (timeline.outcomes.requests[rows] == slates.requests[:, None])[rows != ABSENT].all()


@given(st.integers(1, 3000))
def test_mined_ranks_are_distinct_and_begin_with_the_top(depth):
    for ranks in draw_ranks(3, depth, np.random.default_rng(depth)):
        assert (np.diff(ranks) > 0).all()
        assert ranks[:32].tolist() == list(range(min(depth, 32)))
        assert 0.9 * (depth - 1) <= ranks[-1] < depth
