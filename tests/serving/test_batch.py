import polars as pl
import pytest

import recfunnel
from recfunnel.serving import batch


@pytest.fixture(scope="module")
def funnel(trained_project):
    return recfunnel.load(trained_project.config)


def table(**columns):
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def test_no_questions_get_empty_answers_with_their_columns(funnel):
    assert batch.recommend(funnel, table(user_id=[]), 5).shape == (0, 4)
    assert batch.rank(funnel, table(request_id=[], user_id=[], item_id=[])).shape == (0, 3)


def test_each_slate_is_ranked_in_its_own_context(funnel):
    [item] = funnel.recommend([recfunnel.Request()], 1)[0].item_ids
    devices = ["mobile", "desktop", None]
    slates = table(request_id=["a", "b", "c"], user_id=[None] * 3, item_id=[item] * 3, device=devices)
    requests = [recfunnel.Request(context={"device": device} if device else {}) for device in devices]
    expected = [ranking.scores[0] for ranking in funnel.rank(requests, [[item]] * 3)]
    assert len(set(expected)) > 1
    assert batch.rank(funnel, slates)["score"].to_list() == pytest.approx(expected)


def test_a_slate_row_with_no_item_is_refused(funnel):
    with pytest.raises(recfunnel.UserError, match="'item_id' is empty in 1 "):
        batch.rank(funnel, table(request_id=["a"], user_id=["u"], item_id=[None]))
