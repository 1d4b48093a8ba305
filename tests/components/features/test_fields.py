import numpy as np
import polars as pl
import pytest

from recfunnel.components.features.fields import MISSING, Buckets, Category, Layout, Tags
from recfunnel.components.features.vocabulary import UNKNOWN, Vocabulary


def test_ids_are_told_apart_as_text():
    vocabulary = Vocabulary(["007", "7", "NA", "null"])
    numbers = vocabulary.numbers(["7", "007", "null", "NA", "07", "", None])
    assert numbers.tolist() == [2, 1, 4, 3, UNKNOWN, UNKNOWN, UNKNOWN]
    assert vocabulary.ids(numbers[:4]) == ["7", "007", "null", "NA"]


def test_buckets_are_equally_full_and_missing_has_its_own():
    values = np.random.default_rng(0).lognormal(size=1600)
    field = Buckets.fit(pl.Series([*values, None]))
    assert np.bincount(field.encode(values)[:, 0]).tolist() == [0] + [100] * 16
    assert field.encode([None, np.nan, -1e9, 1e9])[:, 0].tolist() == [MISSING, MISSING, 1, 16]


@pytest.mark.parametrize("zeros", [1, 50, 99])
def test_a_flag_keeps_its_two_values_apart_however_rare_one_is(zeros):
    field = Buckets.fit(pl.Series([0.0] * zeros + [1.0] * (100 - zeros)))
    assert len(set(field.encode([0, 1])[:, 0])) == 2


def test_rare_and_unseen_names_count_as_missing():
    field = Category.fit(pl.Series(["b", "a", "once", "a", "b", None]))
    assert field.encode(["a", "b", "once", "new", None])[:, 0].tolist() == [1, 2, MISSING, MISSING, MISSING]


def test_a_layout_gives_each_field_its_own_numbers_and_unit_weight():
    tags = Tags.fit(pl.Series([["x", "y"], ["y", "x"], None]))
    layout = Layout(id_count=10, fields={"price": Buckets(edges=(5,)), "tags": tags})
    restored = Layout.model_validate_json(layout.model_dump_json())
    bags = restored.encode({"price": [1, 9, None], "tags": [["y", "x", "y"], ["new", "y"], []]}, rows=3)
    assert bags.numbers.tolist() == [[11, 15, 14], [12, 15, 0], [10, 13, 0]]
    np.testing.assert_allclose(bags.weights, [[1, 0.5**0.5, 0.5**0.5], [1, 1, 0], [1, 1, 0]], rtol=1e-6)
    assert restored.size == 16
