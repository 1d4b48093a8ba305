import time

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recfunnel
from recfunnel.api.answers import load_bulk
from recfunnel.api.opening import open_project
from recfunnel.components.log.records import Event, ItemNews
from recfunnel.components.log.store import EventLog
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


@given(st.lists(st.sampled_from("abcdefg"), max_size=60), st.integers(45, 300))
def test_slates_are_cut_between_requests(request_ids, rows_at_once):
    slates = table(request_id=request_ids, item_id=list(map(str, range(len(request_ids)))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "_ROWS_AT_ONCE", rows_at_once)
        parts = list(batch.slate_parts(slates))
    assert pl.concat(parts).rows() == sorted(slates.rows(), key=lambda row: request_ids.index(row[0]))
    assert sum(part["request_id"].n_unique() for part in parts) == len(set(request_ids))
    assert all(part.height - request_ids.count(part["request_id"].first()) < rows_at_once for part in parts)


def test_bulk_answers_follow_the_log_as_the_funnel_does(project_copy, monkeypatch):
    monkeypatch.setattr(batch, "_ROWS_AT_ONCE", 100)
    users = pl.read_csv(project_copy.folder / "users.csv", infer_schema=False).select("user_id").head(7)
    before = batch.recommend(recfunnel.load(project_copy.config), users, 3)
    with EventLog(open_project(project_copy.config).log_url) as log:
        log.upsert_items([ItemNews(before["item_id"][0], {}, hidden=True)])
        log.add_events([Event(*before.row(-1)[:2], clicked=True, time=time.time())])

    parts = list(load_bulk(project_copy.config, None).recommend(pl.concat([users, users]), 3))
    assert len(parts) == 4
    assert (top := pl.concat(parts)).equals(batch.recommend(recfunnel.load(project_copy.config), users, 3))
    assert before["item_id"][0] not in top["item_id"]
    assert before["item_id"][-1] not in top["item_id"][-3:]
