from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError

HEADER = "user_id,item_id,timestamp"
ONE_EVENT = f"{HEADER}\nu,a,1\n"


def test_events_are_in_time_order_with_ties_in_file_order(load):
    events = load({"log2.csv": f"{HEADER}\nu,b,5\nu,a,1\n", "log1.csv": f"{HEADER}\nu,z,5\nu,c,5\n"}).events
    assert events["item_id"].to_list() == ["a", "z", "c", "b"]
    assert events["clicked"].all()


def test_only_rows_equal_in_every_column_of_the_file_count_once(load):
    log = f"{HEADER},quantity\nu,a,1,2\nu,a,1,2\nu,a,1,3\n"
    assert load({"log1.csv": log, "log2.csv": log}).events.height == 2


def test_columns_get_our_names_and_types(load):
    log = "who,what,when,y,slate,slot,score\nu,a,1,TRUE,r,1,x\nu,b,2,no,,NA,\nu,c,3,1.0,r,3,2.0\n"
    names = {"user": "who", "item": "what", "time": "when", "label": "y", "request": "slate"}
    events = load({"log.csv": log}, names | {"position": "slot", "context": ["score"]}).events
    assert events.drop("user_id", "item_id").to_dict(as_series=False) == {
        "timestamp": [1, 2, 3],
        "clicked": [True, False, True],
        "request_id": ["r", None, "r"],
        "position": [1, None, 3],
        "context.score": ["x", None, "2"],
    }


def test_an_event_id_stays_text_and_cannot_be_a_feature(load):
    files = {"log.csv": f"{HEADER},uuid\nu,a,1,007\nu,b,2,\n"}
    assert load(files, {"event_id": "uuid"}).events["event_id"].to_list() == ["007", None]
    with pytest.raises(ValueError, match="'uuid' is named twice"):
        load(files, {"event_id": "uuid", "context": ["uuid"]})


def test_parquet_types_are_read_as_their_text_would_be(load, tmp_path):
    noon_utc = datetime(2024, 1, 1, 13, tzinfo=ZoneInfo("Europe/Paris"))
    log = pl.DataFrame({"user_id": [17850.0], "item_id": [7], "timestamp": [noon_utc], "y": [True]})
    log.write_parquet(tmp_path / "log.parquet")
    items = pl.DataFrame({"sku": [7, 8], "tags": [[1, 2], []], "sizes": [["s", "m"], None]})
    items.write_parquet(tmp_path / "items.parquet")
    dataset = load({}, {"label": "y"}, items={"path": "items.parquet", "key": "sku", "lists": ["tags"]})
    assert dataset.events.rows() == [("17850", "7", noon_utc.timestamp(), True)]
    assert dataset.items.rows() == [("7", ["1", "2"], "s|m"), ("8", None, None)]


def test_a_row_from_the_future_does_not_end_the_log(load):
    events = load({"log.csv": f"{HEADER}\nu,a,1700000000\nu,b,253402300799\nu,c,1700000001\n"}).events
    assert events["timestamp"].max() == 1700000001


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "No file matches"),
        ({"log.csv": "user_id,item_id\nu,a\n"}, "no column 'timestamp'"),
        ({"log.csv": f"{ONE_EVENT},b,2\n"}, "'user_id' .* log.csv row 3"),
        ({"log.csv": f"{ONE_EVENT}u,b,soon\n"}, r"'timestamp' .* row 3 \('soon'\)"),
        ({"log.csv": ONE_EVENT, "items.csv": "item_id,title\na,x\na,y\n"}, "'item_id' .* items.csv row 2"),
    ],
)
def test_no_row_is_dropped_silently(load, files, message):
    with pytest.raises(UserError, match=message):
        load({"items.csv": "item_id\na\n"} | files, items={"path": "items.csv"})


def test_the_fingerprint_follows_the_content_and_not_the_files(load, tmp_path):
    dataset = load({"log.csv": ONE_EVENT})
    dataset.save(tmp_path / "saved")
    assert Dataset.load(tmp_path / "saved").fingerprint() == dataset.fingerprint()
    assert load({"log.csv": "timestamp;item_id;user_id\n1.0;a;u\n"}).fingerprint() == dataset.fingerprint()
    assert load({"log.csv": f"{HEADER}\nu,a,1.001\n"}).fingerprint() != dataset.fingerprint()
    assert Dataset(dataset.events, items=dataset.events[["item_id"]]).fingerprint() != dataset.fingerprint()


def test_a_file_with_no_header_keeps_its_first_row_and_its_row_numbers(load):
    columns = {"columns": ["item_id", "user_id", "timestamp"]}
    assert load({"log.csv": "a;u;1\nb;v;2\n"}, columns).events.rows() == [("u", "a", 1, True), ("v", "b", 2, True)]
    with pytest.raises(UserError, match=r"row 2 \('soon'\)"):
        load({"log.csv": "a,u,1\nb,v,soon\n"}, columns)
    with pytest.raises(UserError, match="rows have 2 fields, and `columns` names 3"):
        load({"log.csv": "a,u\n"}, columns)


def test_another_encoding_is_named_and_never_guessed(load):
    log = {"log.csv": f"{HEADER}\n太郎,お茶,1\n".encode("shift_jis")}
    assert load(log, {"encoding": "shift_jis"}).events.row(0)[:2] == ("太郎", "お茶")
    with pytest.raises(UserError, match="name its encoding"):
        load(log)


def test_with_no_time_the_file_gives_the_order_and_a_repeat_is_an_event(load):
    events = load({"log.csv": "user_id,item_id\nu,b\nu,a\nu,b\n"}, {"time": False}).events
    assert events["item_id"].to_list() == ["b", "a", "b"]
    assert events["timestamp"].diff().min() > 0


@pytest.mark.parametrize(
    ("logged", "listed", "read"),
    [
        (["17850.0", "2.0"], ["17850", "2"], (["17850", "2"], ["17850", "2"])),
        (["17850", "007"], ["17850.0", "7.0"], (["17850", "007"], ["17850", "7"])),
        (["1.0", "1"], ["1.0", "1"], None),
        (["1.0", "1.00"], ["1", "2"], None),
        (["01.0", "2.0"], ["1", "2"], None),
        (["1.0", "2.0"], ["1.0", "1.5", "1"], None),
    ],
)
def test_ids_lose_a_decimal_zero_only_where_no_two_can_merge(load, logged, listed, read):
    log = "\n".join([HEADER, *(f"u,{item},1" for item in logged)])
    dataset = load({"log.csv": log, "items.csv": "\n".join(["item_id", *listed])}, items={"path": "items.csv"})
    assert (dataset.events["item_id"].to_list(), dataset.items["item_id"].to_list()) == (read or (logged, listed))


def test_one_export_of_several_may_have_its_ids_as_floats(load):
    events = load({"log1.csv": f"{HEADER}\n5.0,a,1\n", "log2.csv": f"{HEADER}\n5,a,1\n5,b,2\n"}).events
    assert events.select("user_id", "item_id").rows() == [("5", "a"), ("5", "b")]


@pytest.mark.parametrize(("clicked", "listed"), [("a", ["a"]), ("Total", ["a", "Total"])])
def test_a_row_of_totals_is_no_item_unless_the_log_has_it(load, clicked, listed):
    files = {"log.csv": f"{HEADER}\nu,{clicked},1\n", "items.csv": "item_id,price\na,2\nTotal,2\n"}
    assert load(files, items={"path": "items.csv"}).items["item_id"].to_list() == listed
