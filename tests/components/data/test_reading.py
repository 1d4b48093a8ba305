import gzip

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recfunnel.components.config.sources import FileSource
from recfunnel.components.data.reading import ROW, read_files, read_table, spelled
from recfunnel.components.errors import UserError

CLEAN = "user_id,item_id\n007,NA\nnull,é\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("user_id,item_id", " User ID,ITEM_ID"),
    "spaces": CLEAN.replace(",", ", "),
    "blank rows": CLEAN.replace("\n", "\n\n,\n"),
    "title": "Clicks, by user; May\n\n" + CLEAN,
    "spaces before quotes": 'user_id, item_id\n"007", "NA"\n"null", "é"\n',
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "json array": '[\n {"user_id": "007", "item_id": "NA"},\n {"item_id": "é", "user_id": "null"}]',
    "json lines": '{"user_id": "007", "item_id": "NA"}\n\n{"item_id": "é", "user_id": "null"}',
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="ask.csv", required=(), **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return spelled(read_table(tmp_path / name, required), **columns)

    return read


@pytest.mark.parametrize("content", [CLEAN, *SAVED.values()], ids=["clean", *SAVED])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_as_people_save_them_read_like_clean_ones(read, content, pack):
    table = read(pack(content.encode()))
    assert table.to_dict(as_series=False) == {"user_id": ["007", "null"], "item_id": ["NA", "é"]}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.text('07.,;|"\t\nNAé{ ', min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(["write_csv", "write_ndjson", "write_parquet"]),
)
def test_ids_come_back_as_they_were_written(tmp_path_factory, ids, write):
    path = tmp_path_factory.mktemp("ids") / "ask"
    table = pl.DataFrame({"user_id": ids, "item_id": ids})
    getattr(table, write)(path)
    assert read_table(path).equals(table)


def test_utf16_is_told_by_its_mark(read):
    assert read(CLEAN.encode("utf-16")).equals(read(CLEAN))


def test_float_ids_are_spelled_as_in_training(read):
    table = read("request_id,user_id,item_id\n1.0,17850.0,1.0\n2.0,3.0,1.5\n")
    assert table.rows() == [("1.0", "17850", "1.0"), ("2.0", "3", "1.5")]


@pytest.mark.parametrize(("known", "read_as"), [(["1", "2"], "1"), (["1", "1.0"], "1.0")])
def test_an_id_that_the_model_knows_is_never_respelled(read, known, read_as):
    assert read("user_id\n1.0\n", known=[pl.Series("user_id", known)]).item() == read_as


def test_numeric_ids_keep_their_digits(read):
    table = read('{"user_id": 17850.0, "item_id": 18446744073709551615}\n{"user_id": 2, "item_id": 1}')
    assert table.rows() == [("17850", "18446744073709551615"), ("2", "1")]


def test_context_is_spelled_as_in_training_and_ids_are_left_alone(read):
    table = read("user_id,Tab\n1.0,1.0\n1,TRUE\n", optional=["tab", "absent"])
    assert table.to_dicts() == [{"user_id": "1.0", "tab": "1"}, {"user_id": "1", "tab": "true"}]


def test_a_tsv_may_hold_bare_quotation_marks(read):
    assert read('user_id\titem_id\na\t12" single\nb\tc\n')["item_id"].to_list() == ['12" single', "c"]


def test_rows_are_numbered_as_an_editor_shows_them(tmp_path):
    (tmp_path / "log.csv").write_text("Title\nuser_id\na\n\nb\n")
    assert read_files(tmp_path, FileSource(path="log.csv"), "events", ["user_id"])[0][ROW].to_list() == [3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("user,item_id\n1,2\n", "no column 'user_id'. Did you mean 'user'"),
        ("user_id,user_id\n1,2\n", "'user_id' twice"),
        ("User ID,USER_ID\n1,2\n", "both 'User ID' and 'USER_ID'"),
        ('user_id,item_id\n1,"a\nb"\n1,2,3\n', "line 4 has 3 fields"),
        ('user_id,item_id\n1,2\n1,12" single\n3,4\n', "line 3 has a stray quotation mark"),
        ('{"user_id": 1}\n{"user_id": NaN}\n', "line 2 is not one whole JSON object"),
        (CLEAN.encode("cp1252"), "Save it as UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "ended before"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"PAR1 and no more", "Cannot read"),
    ],
)
def test_a_damaged_file_gets_a_message_that_names_the_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, required=["user_id"])
