import polars as pl
import pytest

from recfunnel.components.data.values import as_text, parse_categories, parse_numbers, spell_category


@pytest.mark.parametrize("value", [1, 1.0, -2.0, 2.5, True, False, "1.00", "007", "TRUE", " tv ", "NA"])
def test_a_request_value_is_spelled_as_in_a_typed_file_and_in_a_text_file(value):
    typed, text = as_text(pl.Series([value])), pl.Series([str(value)])
    assert spell_category(value) == parse_categories(typed).item() == parse_categories(text).item()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", "-2", "1e3"], [1.5, -2, 1000]),
        (["12,5", "1,234"], [12.5, 1.234]),
        (["1,234", "12"], [None, 12]),
        (["12,5", "1.234"], [None, 1.234]),
        (["inf", "$5"], [None, None]),
    ],
)
def test_numbers_are_read_only_where_there_is_no_doubt(cells, numbers):
    assert parse_numbers(pl.Series(cells)).to_list() == numbers


def test_nested_cells_become_json():
    assert as_text(pl.Series([{"a": 1}, None])).to_list() == ['{"a":1}', None]
