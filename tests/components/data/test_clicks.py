"""However a log records its clicks, it reads as one row for each item shown."""

import polars as pl
import pytest

from recfunnel.components.errors import UserError
from recfunnel.components.simulator import Shop

SHOWN = Shop(users=40, items=30).dataset().events.drop("context.device")
CLICKS = SHOWN.filter("clicked").with_columns(pl.col("timestamp") + 5)
ROLES = {"request": "request_id", "position": "position"}
APART = {"clicks": {"path": "clicks.csv"}}
HEADER = "user_id,item_id,timestamp"


def same(events, expected):
    return events.select(expected.columns).equals(expected)


@pytest.mark.parametrize(
    "kept",
    [("request_id", "item_id"), ("user_id", "item_id", "timestamp"), ("request_id", "user_id", "item_id", "timestamp")],
)
def test_clicks_in_a_file_of_their_own(load, kept):
    files = {"log.csv": SHOWN.drop("clicked").write_csv(), "clicks.csv": CLICKS.select(kept).write_csv()}
    assert same(load(files, ROLES | APART).events, SHOWN)


def test_clicks_as_rows_of_another_type(load):
    log = pl.concat([CLICKS.with_columns(type=pl.lit("click")), SHOWN.with_columns(type=pl.lit("view"))])
    events = load({"log.csv": log.drop("clicked").write_csv()}, ROLES | {"label": "type == 'click'"}).events
    assert same(events, SHOWN)


def test_clicks_that_list_what_was_shown(load):
    slates = SHOWN.group_by("request_id").agg(slate=pl.col("item_id").str.join("|"))
    log = SHOWN.filter("clicked").join(slates, on="request_id", maintain_order="left")
    files = {"log.csv": log.select("user_id", "item_id", "timestamp", "slate").write_csv()}
    events = load(files, {"shown": "slate"}).events
    expected = SHOWN.filter(pl.col("clicked").any().over("request_id"))
    assert same(events, expected.drop("request_id"))
    assert events["request_id"].rle_id().equals(expected["request_id"].rle_id())


def test_a_click_marks_the_last_impression_before_it_within_the_hour_or_stands_alone(load):
    files = {
        "log.csv": f"{HEADER}\nu,a,100\nu,a,200\nu,a,300\nu,b,100\nv,a,200\n",
        "clicks.csv": "who,item_id,timestamp,ms\nu,a,250,7\nu,a,260,8\nu,b,9000,9\n",
    }
    events = load(files, {"clicks": {"path": "clicks.csv", "user": "who"}, "dwell": "ms"}).events
    assert events.height == 6
    assert events.filter("clicked").rows() == [("u", "a", 200, True, 8, True), ("u", "b", 9000, True, 9, False)]


def test_rows_that_are_each_an_impression_all_teach_the_click_model(load):
    log = {"log.csv": f"{HEADER},outcome\nu,a,1,skip\nu,b,2,click\n"}
    assert load(log, {"label": "outcome == 'click'"}).events.rows() == [("u", "a", 1, False), ("u", "b", 2, True)]


def test_a_rating_is_not_a_click_on_the_one_before(load):
    log = {"log.csv": f"{HEADER},rating\nu,a,1,2\nu,a,2,5\n"}
    assert load(log, {"label": "rating >= 4"}).events["clicked"].to_list() == [False, True]


def test_lists_that_always_begin_with_the_click_give_no_position(load):
    events = load({"log.csv": f"{HEADER},slate\nu,a,1,a|b\nv,b,2,b|a\n"}, {"shown": "slate"}).events
    assert events["clicked"].to_list() == [True, False, True, False]
    assert "position" not in events.columns


@pytest.mark.parametrize(
    ("clicks", "message"),
    [
        ("item_id,timestamp\na,2\n", "clicks.csv has no column 'user_id'"),
        (f"{HEADER}\nu,a,soon\n", r"clicks.csv row 2 \('soon'\)"),
        (f"{HEADER},ms\nu,a,2,long\n", r"clicks.csv row 2 \('long'\)"),
    ],
)
def test_a_faulty_click_is_not_merged_out_of_sight(load, clicks, message):
    with pytest.raises(UserError, match=message):
        load({"log.csv": f"{HEADER},ms\nu,a,1,\n", "clicks.csv": clicks}, APART | {"dwell": "ms"})
