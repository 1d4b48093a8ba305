import polars as pl
import pytest

from recfunnel.components.data.values import as_text, parse_categories, parse_lists, parse_numbers, spell_category


@pytest.mark.parametrize(
    "value", [1, 1.0, -2.0, 2.5, True, False, "1.00", "9,0", "007", "TRUE", " tv ", "NA", "e\u0301"]
)
def test_a_request_value_is_spelled_as_in_a_typed_file_and_in_a_text_file(value):
    typed, text = as_text(pl.Series([value])), pl.Series([str(value)])
    assert spell_category(value) == parse_categories(typed).item() == parse_categories(text).item()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", "-2", "1e3"], [1.5, -2, 1000]),
        (["12,5", "1,234"], [12.5, 1.234]),
        (["1,234", "12"], [None, 12]),
        (["12,5", "1.234", "1 234,5"], [12.5, 1234, 1234.5]),
        (["12.5", "1,234", "1,234,567.5", "1,23"], [12.5, None, None, None]),
        (["12.5", "1,234", "1,234,567.5"], [12.5, 1234, 1234567.5]),
        (["inf", "$5"], [None, None]),
    ],
)
def test_numbers_are_read_only_where_there_is_no_doubt(cells, numbers):
    assert parse_numbers(pl.Series(cells)).to_list() == numbers


def test_nested_cells_become_json():
    assert as_text(pl.Series([{"a": 1}, None])).to_list() == ['{"a":1}', None]


@pytest.mark.parametrize("cell", ["a b| é", '["a b", "\\u00e9"]', "['a b', 'é']", '{"a b",é}', "a b|e\u0301"])
def test_spellings_of_a_list_agree(cell):
    assert parse_lists(pl.Series([cell, "[]", "[x]|[y]"]), "|").to_list() == [["a b", "é"], None, ["[x]", "[y]"]]


def test_a_long_column_is_read_as_a_short_one_is():
    cells = pl.Series(["1.0", None, " TRUE", "9,0"])
    assert parse_categories(pl.concat([cells] * 500)).to_list() == ["1", None, "true", "9"] * 500
