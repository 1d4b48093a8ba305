import numpy as np
import pytest

from recfunnel.components import columns
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.features.corpus import Corpus, last_slice
from tests.components.training import BARE, events_of

DAY = 86_400


def test_the_last_slice_is_the_end_of_the_log_in_whole_requests():
    events = events_of([("a", n, n // 4 * DAY, True, f"r{n // 4}") for n in range(40)], columns.REQUEST)
    assert last_slice(events, share=0.15).tolist() == [False] * 32 + [True] * 8


def test_a_short_log_holds_out_each_returning_users_last_request():
    returning = [(user, item, user * 3 + item, True) for user in range(60) for item in range(3)]
    held = last_slice(events_of([*returning, ("once", 0, 500, True)]), share=0.1)
    assert held.tolist() == [False, False, True] * 60 + [False]


def test_the_past_knows_nothing_of_the_held_out_slice(corpus):
    past, whole = corpus.past, corpus.whole
    assert len(past.requests) + len(corpus.held_out) == len(whole.requests)
    assert past.snapshot.histories.times.max() <= whole.requests.times[corpus.held_out].min()
    assert not np.array_equal(past.snapshot.trends[-1], whole.snapshot.trends[-1])


def test_a_log_of_one_request_cannot_be_split():
    events = events_of([("a", item, 0, True, "r1") for item in range(9)], columns.REQUEST)
    with pytest.raises(UserError, match="too few requests"):
        Corpus.build(Dataset(events), BARE)
