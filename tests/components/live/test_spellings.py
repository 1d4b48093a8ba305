from functools import partial

import pytest

from recfunnel.components.features.float_ids import FloatIds
from recfunnel.components.live.spellings import under_either_spelling
from recfunnel.components.log.records import Event, UserNews

USERS = FloatIds(["1", "2", "2.0"])


def news(log, *user_ids):
    return under_either_spelling(partial(log.user_news, since=0, returned_since=None), user_ids, USERS)


def test_events_count_under_either_spelling_unless_those_are_two_users(log):
    log.add_events([Event("1", "b", True, 20.0), Event("1.0", "a", True, 10.0), Event("2.0", "c", True, 30.0)])
    assert {user: each.events for user, each in news(log, "1", "1.0", "2", "2.0").items()} == {
        "1": [("a", 10.0, True), ("b", 20.0, True)],
        "1.0": [("a", 10.0, True), ("b", 20.0, True)],
        "2.0": [("c", 30.0, True)],
    }


@pytest.mark.parametrize(("forgotten", "asked"), [("1.0", "1"), ("1", "1.0")])
def test_a_user_forgotten_under_one_spelling_is_forgotten_under_the_other(log, forgotten, asked):
    log.add_events([Event(asked, "a", True, 10.0)])
    log.forget(forgotten)
    assert news(log, asked) == {asked: UserNews(events=[], returned=[], forgotten=True)}


def test_the_rows_of_every_spelling_are_erased_and_no_others(log):
    log.add_events([Event(user, "a", True, 10.0) for user in ("1", "1.0", "2", "2.0")])
    log.forget(*USERS.spellings("1"), *USERS.spellings("2.0"))
    left = log.user_news(["1", "1.0", "2", "2.0"], since=0, returned_since=None)
    assert [user for user, each in left.items() if each.events] == ["2"]
