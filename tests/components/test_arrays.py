import numpy as np
import polars as pl
import pytest

from recfunnel.components.arrays import leave_room, map_array, map_table, save_table, with_room


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [100, 140, 200])
def test_an_array_grows_in_place_as_far_as_its_file_has_room(tmp_path, order, rows):
    saved = np.arange(300.0).reshape(100, 3).copy(order)
    np.save(tmp_path / "a.npy", saved)
    leave_room(tmp_path / "a.npy", 0.5)
    mapped = map_array(tmp_path / "a.npy")
    mapped[0] = -1
    grown = with_room(mapped, rows)
    assert grown.tolist() == [[-1] * 3, *saved[1:].tolist(), *[[0] * 3] * (rows - 100)]
    assert np.shares_memory(grown, mapped) == (order == "C" and rows < 150)
    grown[-1] = 7
    assert np.array_equal(np.load(tmp_path / "a.npy"), saved)


@pytest.mark.parametrize("rows", [0, 3])
def test_a_table_comes_back_as_it_was_saved(tmp_path, rows):
    columns = {"id": ["007", "é" * 40, ""], "price": [1.5, None, 3], "tags": [["a", "b"], None, []], "none": None}
    table = pl.DataFrame(columns).head(rows)
    save_table(table, tmp_path / "t.arrow")
    assert (mapped := map_table(tmp_path / "t.arrow")).equals(table)
    assert mapped.schema == table.schema
