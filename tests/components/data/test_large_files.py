import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recfunnel.components.config.sources import FileSource
from recfunnel.components.data import content, limits
from recfunnel.components.data.formats import read_cells
from recfunnel.components.data.reading import read_files
from recfunnel.components.data.values import flattened
from recfunnel.components.errors import UserError

HEADER = "user_id,item_id,timestamp"
cells = st.none() | st.text('a7,"\t\né', min_size=1).map(lambda text: f"x{text}x")


def read(path, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(content, "BLOCK", block)
        return read_files(path.parent, FileSource(path=path.name), "events", ["user_id", "item_id"])[0]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(cells, cells), max_size=8), st.sampled_from([",", "\t", "json"]), st.integers(20, 40))
def test_the_size_of_a_block_changes_no_cell_and_no_row_number(tmp_path_factory, rows, form, block):
    table = pl.DataFrame([("u", "i"), *rows], {"user_id": pl.String, "item_id": pl.String}, orient="row")
    path = tmp_path_factory.mktemp("blocks") / "log"
    path.write_text(table.write_ndjson() if form == "json" else table.write_csv(separator=form) + "\n\nv\n")
    assert read(path, block).equals(read(path, 10**6))


@pytest.mark.parametrize("block", [1, 30, 10**6])
@pytest.mark.parametrize("shape", ['{"item_id": %s}', '{"item": {"id": %s}}', '{"item_id": [%s]}'])
def test_a_json_number_is_spelled_alike_whatever_shares_its_block(tmp_path, shape, block):
    (tmp_path / "log").write_text("\n".join(shape % value for value in ["9", "9.5", "7", '"a"']))
    assert flattened(read(tmp_path / "log", block)["item_id"]).to_list() == ["9", "9.5", "7", "a"]


def test_a_fault_in_a_later_block_is_given_its_line_in_the_file(tmp_path):
    (tmp_path / "log").write_text("user_id,item_id\n" + "1,2\n" * 50 + "1,2,3\n")
    with pytest.raises(UserError, match="line 52 has 3 fields"):
        read(tmp_path / "log", block=30)


def test_a_quotation_mark_in_the_title_does_not_cut_a_quoted_value(tmp_path):
    value = "line\n" * 30 + "end"
    (tmp_path / "log").write_text('Sales of 12" records\nuser_id,item_id\n' + "1,2\n" * 9 + f'1,"{value}"\n')
    assert read(tmp_path / "log", block=50)["item_id"].to_list() == ["2"] * 9 + [value]


def test_a_stray_quotation_mark_in_unquoted_text_does_not_join_the_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "BLOCK", 50)
    (tmp_path / "log").write_text('1::12" Single::Pop\n' + "2::Album::Pop\n" * 40)
    heights = [cells.height for cells in read_cells(tmp_path / "log", FileSource(path="log"), "items", [])]
    assert sum(heights) == 41
    assert max(heights) < 10


def test_json_lines_with_only_blank_lines_are_called_empty(tmp_path):
    (tmp_path / "log.jsonl").write_text("\n\n")
    with pytest.raises(UserError, match="it is empty"):
        read(tmp_path / "log.jsonl", block=50)


def test_a_column_that_is_not_kept_still_tells_rows_apart(load):
    files = {"log1.csv": f"{HEADER},a,b\nu,i,1,x,\nu,i,1,,x\nu,i,1,x,\n", "log2.csv": f"b,{HEADER}\nx,u,i,1\ny,u,i,1\n"}
    assert load(files).events.height == 3


@pytest.mark.parametrize(
    ("log", "events"),
    [
        (HEADER + "\nnot,even,well,formed" * 6 + "\n", {}),
        (f"{HEADER},slate\nu,a,1,a|b|c|d|e|f\n", {"shown": "slate"}),
        ('{"user_id": 1, "item_id": [1, 2, 3, 4, 5, 6], "timestamp": 1}', {}),
    ],
)
def test_too_many_rows_are_refused_before_they_are_made(load, monkeypatch, log, events):
    monkeypatch.setitem(limits.MAX_ROWS, "events", 5)
    with pytest.raises(UserError, match="over 5 rows"):
        load({"log": log}, events)


def test_too_many_columns_are_refused(load):
    with pytest.raises(UserError, match="2,003 columns"):
        load({"log": HEADER + "".join(f",c{number}" for number in range(2000)) + "\nu,i,1\n"})
