"""Other tools' formats are read as they are, by a config that names little but the files, and by `init`."""

import json
from datetime import datetime

import pytest
import xlsxwriter

from recfunnel.api.data import init
from recfunnel.components.config import load_config
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.errors import UserError

NOON = 1_700_000_000


def metarank(event, seconds=0, fields=None, **members):
    listed = [{"name": name, "value": value} for name, value in (fields or {}).items()]
    return json.dumps({"event": event, "id": "e", "timestamp": f"{NOON + seconds}000", "fields": listed} | members)


METARANK = [
    metarank("item", item="a", fields={"title": 'Tea, "green"', "tags": ["hot", "x|é"], "price": 2}),
    metarank("item", item="b", fields={"tags": "hot", "price": 1.5}),
    metarank("item", 1, item="a", fields={"price": 3}),
    metarank("user", user="u", fields={"age": 33}),
    metarank("ranking", 2, {"source": "home"}, id="r", user="u", items=[{"id": "a", "relevancy": 1}, {"id": "b"}]),
    metarank("interaction", 5, id="c1", ranking="r", item="b", type="click"),
    metarank("interaction", 6, id="c2", ranking="r", user="u", item="b", type="purchase"),
    metarank("interaction", id="c3", session="s", item="a", type="like", timestamp="2023-11-14T22:13:29Z"),
]


@pytest.fixture
def drafted(tmp_path):
    def drafted(*names):
        config = load_config(init(*(tmp_path / name for name in names), config=tmp_path / "recfunnel.toml"))
        return config, load_dataset(config, tmp_path)

    return drafted


def test_metarank(load, drafted):
    dataset = load(
        {"log.jsonl": "\n".join(METARANK)},
        {"context": ["source"]},
        users={"path": "log.jsonl", "numeric": ["age"]},
        items={"path": "log.jsonl", "numeric": ["price"], "lists": ["tags"]},
    )
    assert dataset.events.drop("judged").rows() == [
        ("u", "a", NOON + 2, False, "r", 1, "home"),
        ("u", "b", NOON + 2, True, "r", 2, "home"),
        ("s", "a", NOON + 9, True, None, None, None),
    ]
    assert dataset.items.rows() == [("a", 3, ["hot", "x|é"], 'Tea, "green"'), ("b", 1.5, ["hot"], None)]
    assert dataset.users.rows() == [("u", 33)]
    _, found = drafted("log.jsonl")
    assert found.events["clicked"].equals(dataset.events["clicked"])
    assert (found.users.height, found.items.height) == (1, 2)


def test_personalize(load, drafted):
    log = f"USER_ID,ITEM_ID,EVENT_TYPE,TIMESTAMP,IMPRESSION\n1,7,click,{NOON},8|7|9\n2,8,watch,{NOON + 1},\n"
    events = load({"log.csv": log}).events
    assert events.select("user_id", "item_id", "clicked", "position").rows() == [
        ("1", "8", False, 1),
        ("1", "7", True, 2),
        ("1", "9", False, 3),
        ("2", "8", True, None),
    ]
    assert drafted("log.csv")[1].events.equals(events)


def test_recbole(load, drafted):
    files = {
        "log.inter": f"user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t9\t5\t{NOON}.0\n",
        "shop.user": "user_id:token\tage:token\theight:float\n1\t18\t1.5\n2\t18\t1.6\n3\t25\t1.7\n4\t35\t1.7\n",
        "shop.item": 'item_id:token\ttitle:token_seq\tclass:token_seq\n9\t"Big" Tea\thot wet\n8\tA Cake\thot\n',
    }
    dataset = load(files, items={"path": "shop.item", "lists": ["class"]})
    assert dataset.events.rows() == [("1", "9", NOON, True)]
    assert dataset.items.row(0, named=True) == {"item_id": "9", "class": ["hot", "wet"], "title": '"Big" Tea'}
    config, found = drafted(*files)
    assert (config.users.categorical, config.users.numeric) == (("age",), ("height",))
    assert found.items.equals(dataset.items)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_double_colons(load, drafted, encoding):
    files = {
        "log.dat": f"1::9::5::{NOON}\n",
        "users.dat": "1::F::18::10::01234\n",
        "films.dat": '9::"Café", The: Part 2 (1990)::Drama|War\n8::Ferry (1991)::War\n'.encode(encoding),
    }
    dataset = load(files, users={"path": "users.dat"}, items={"path": "films.dat", "lists": ["genres"]})
    assert dataset.events.rows() == [("1", "9", NOON, True)]
    assert dataset.users.rows() == [("1", "F", "18", "10", "01234")]
    assert dataset.items.row(0) == ("9", ["Drama", "War"], '"Café", The: Part 2 (1990)')
    assert drafted(*files)[1].fingerprint() == dataset.fingerprint()


def test_a_workbook(load, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
        sheets = {
            "Cover": [["Exported in May"]],
            "Clicks": [["user_id", "item_id", "timestamp"], [123456789012, "007", datetime(2024, 2, 1, 12, 30)]],
            "Stock": [["Our range"], [], ["Item ID", "Price", "Sale"], ["007", 2.5, True], [7, None, False]],
        }
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    items = {"path": "log.xlsx", "sheet": "Stock", "numeric": ["price"], "categorical": ["sale"]}
    dataset = load({}, items=items)
    assert dataset.events.rows() == [("123456789012", "007", 1_706_790_600, True)]
    assert dataset.items.rows() == [("007", "true", 2.5), ("7", "false", None)]
    with pytest.raises(UserError, match="Its sheets are: Cover, Clicks, Stock"):
        load({}, items=items | {"sheet": "Range"})


def test_members_of_a_nested_object_are_columns(load):
    log = {"log.jsonl": '{"user_id": "u", "timestamp": 1, "product": {"id": 7, "price": 2}}'}
    assert load(log, {"item": "product.id", "where": "product.price > 1"}).events.rows() == [("u", "7", 1, True)]


def test_a_list_of_items_is_a_row_for_each(load):
    log = {"log.jsonl": '{"user_id": "u", "timestamp": 1, "item_id": ["a", "b"]}'}
    assert load(log).events["item_id"].to_list() == ["a", "b"]


def test_a_count_of_impressions_is_no_list_of_them(load):
    assert load({"log.csv": "USER_ID,ITEM_ID,TIMESTAMP,IMPRESSION\nu,a,1,3\n"}).events.rows() == [("u", "a", 1, True)]
