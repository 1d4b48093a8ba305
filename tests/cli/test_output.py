import polars as pl
import pytest

from recfunnel.cli.output import table_writer

READERS = {
    "csv": pl.read_csv,
    "tsv": lambda path: pl.read_csv(path, separator="\t"),
    "jsonl": pl.read_ndjson,
    "parquet": pl.read_parquet,
}
TABLE = pl.DataFrame({"user_id": ["a", 'b,\t"c', "d"], "rank": [1, 2, 3], "score": [0.1, 1 / 3, -1e9]})


@pytest.mark.parametrize("suffix", READERS)
def test_parts_make_one_table(suffix, tmp_path):
    with table_writer(path := tmp_path / f"top.{suffix}") as write:
        write([TABLE[:0], TABLE[:2], TABLE[2:]])
    assert READERS[suffix](path).equals(TABLE)


def test_a_failure_between_parts_leaves_no_file(tmp_path):
    def parts():
        yield TABLE
        raise OSError

    with pytest.raises(OSError, match=r"^$"), table_writer(tmp_path / "top.csv") as write:
        write(parts())
    assert not list(tmp_path.iterdir())
