import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from recfunnel.components.features.vocabulary import UNKNOWN, IdTable, Vocabulary

IDS = st.text("ab\0é😀", min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(IDS, unique=True), st.lists(IDS), st.lists(IDS | st.none() | st.just("")))
def test_it_numbers_as_a_dict_would(stored, added, asked):
    expected = {id_: number for number, id_ in enumerate(dict.fromkeys(stored + added), start=1)}
    vocabulary, asked = Vocabulary(stored), asked + stored + added
    assert vocabulary.add(added).tolist() == [expected[id_] for id_ in added]
    for form in (asked, iter(asked), pl.Series(asked, dtype=pl.String), pl.Series(asked, dtype=pl.Categorical)):
        assert vocabulary.numbers(form).tolist() == [expected.get(id_, UNKNOWN) for id_ in asked]
    assert vocabulary.ids(np.arange(len(vocabulary))) == ["", *expected]


def test_a_saved_one_reads_a_column_longer_than_a_chunk(tmp_path):
    Vocabulary([f"u{number}" for number in range(1, 5000)]).table.save(tmp_path)
    numbers = np.random.default_rng(0).integers(6000, size=1_000_010)
    found = Vocabulary(IdTable.load(tmp_path)).numbers("u" + pl.Series(numbers).cast(pl.String))
    assert np.array_equal(found, numbers * (numbers < 5000))


def test_vacant_numbers_and_what_is_no_id_are_unknown():
    vocabulary = Vocabulary(["", "7", ""])
    assert vocabulary.numbers(["", 7, "\ud800", "7"]).tolist() == [UNKNOWN, UNKNOWN, UNKNOWN, 2]
