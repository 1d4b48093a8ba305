import json

import numpy as np
import polars as pl
import pytest

from recfunnel.components.config import Config
from recfunnel.components.errors import UserError
from recfunnel.components.simulator import Shop
from recfunnel.validations.data import validate_data

SHOP = Shop(users=300, items=120)
ROWS = SHOP.dataset().events.height
CLICKED = pl.col("clicked") == "1"
ROW = pl.int_range(pl.len())


def noise(seed=0):
    return pl.Series(np.random.default_rng(seed).random(ROWS))


@pytest.fixture
def validate(tmp_path):
    """Validates the simulated shop, after edits to its files and with settings laid over its config."""

    def validate(settings=None, **edits):
        SHOP.write_project(tmp_path)
        for name, edit in edits.items():
            path = tmp_path / f"{name}.csv"
            edit(pl.read_csv(path, infer_schema=False)).write_csv(path)
        config = SHOP.config().model_dump()
        for section, values in (settings or {}).items():
            config[section] |= values
        return validate_data(Config.model_validate(config), tmp_path)

    return validate


def put(column, value, rows=(5, 9)):
    """Rows count from 0 here, so 5 and 9 are rows 7 and 11 of the file."""
    changed = pl.when(ROW.is_in(list(rows))).then(pl.lit(value, pl.String)).otherwise(column)
    return lambda table: table.with_columns(changed.alias(column))


def add(**columns):
    return lambda table: table.with_columns(**columns)


def the_fault(report):
    [fault] = [check for check in report.checks if not check.passed]
    assert report.dataset is None
    assert json.loads(json.dumps(report.to_dict()))["passed"] is False
    with pytest.raises(UserError) as raised:
        report.raise_if_failed()
    assert fault.message in str(raised.value)
    return fault


def test_good_data_passes_in_silence(validate, capfd):
    report = validate()
    report.raise_if_failed()
    events = SHOP.dataset().events
    assert report.dataset.fingerprint() == SHOP.dataset().fingerprint()
    assert (report.summary["events"], report.summary["clicks"]) == (ROWS, events["clicked"].sum())
    assert report.to_dict()["end"].startswith("2025-05-31T")
    assert (report.notes, capfd.readouterr()) == ((), ("", ""))


@pytest.mark.parametrize(
    ("table", "column", "value", "words"),
    [
        ("events", "user_id", None, "is empty"),
        ("events", "clicked", None, "is empty"),
        ("events", "clicked", "2", "is not a label"),
        ("events", "timestamp", "yesterday", "is not a time"),
        ("events", "timestamp", "0", "is before 1980"),
        ("events", "position", "top", "is not a number"),
        ("items", "price", "$5", "is not a number"),
        ("items", "item_id", "twin", "share their"),
        ("events", "item_id", "4.00638E+12", "was rounded"),
        ("users", "user_id", None, "is empty"),
    ],
)
def test_a_bad_value_is_named_with_its_column_count_and_rows(validate, table, column, value, words):
    fault = the_fault(validate(**{table: put(column, value)}))
    assert (fault.column, fault.count) == (column, 2)
    for part in (f"'{column}'", words, "2 rows", f"{table}.csv row 7", f"{table}.csv row 11"):
        assert part in fault.message


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"events": lambda log: log.rename({"device": "devise"})}, "Did you mean 'devise'?"),
        ({"items": lambda items: items.select(a=pl.lit(1))}, "items.csv has no column 'item_id'"),
        ({"events": lambda log: log.head(200)}, "too little data"),
        ({"events": lambda log: log.clear()}, "0 clicks"),
        ({"events": add(clicked=pl.lit(0))}, "0 clicks"),
        ({"events": add(timestamp=pl.lit(1700000000))}, "'timestamp' has 1 values"),
        ({"events": put("timestamp", "2999-01-01", range(ROWS // 2))}, "in the future"),
        ({"items": lambda items: items.head(40)}, "'item_id' is unknown to items.csv"),
        ({"items": lambda items: items.clear()}, "It has no rows"),
        ({"users": add(user_id=pl.col("user_id") + ".0")}, "look like 'u0001.0'"),
    ],
)
def test_a_fault_of_a_whole_table_is_named(validate, edits, words):
    with pytest.raises(UserError) as raised:
        validate(**edits).raise_if_failed()
    assert words in str(raised.value)


def test_a_file_that_cannot_be_read_fails_like_any_other_check(validate):
    assert "No file matches" in the_fault(validate({"items": {"path": "absent.csv"}})).message


def test_rows_that_are_left_out_are_counted(validate):
    def spoil(log):
        log = put("user_id", None, [0])(put("timestamp", "2999-01-01")(log))
        return pl.concat([log, log.tail(3)])

    report = validate({"checks": {"skip_incomplete_events": True}}, events=spoil)
    assert [(rows.count, rows.reason) for rows in report.left_out] == [
        (3, "that repeat an earlier row exactly"),
        (1, "with no 'user_id'"),
        (2, "dated in the future"),
    ]
    assert report.dataset.events.height == report.summary["events"] == ROWS - 3
    assert report.summary["end"] < "2026"
    assert "events.csv row 7 ('2999-01-01')" in report.notes[2]


@pytest.mark.parametrize(
    "outcome",
    [
        pytest.param(CLICKED, id="the label"),
        pytest.param(CLICKED.cast(int) * 1.1 + noise(), id="a duration"),
        pytest.param(CLICKED & (noise() < 0.7), id="most clicks and no skips"),
        pytest.param(pl.when(CLICKED).then(pl.format("order-{}", ROW)), id="an id that only clicks have"),
    ],
)
def test_an_outcome_in_the_context_gives_the_label_away(validate, outcome):
    fault = the_fault(validate({"events": {"context": ["device", "extra"]}}, events=add(extra=outcome)))
    assert fault.column == "extra"
    assert "gives the label away" in fault.message
    assert "events.csv row" in fault.message


def test_an_item_feature_can_give_the_label_away_unless_it_is_trusted(validate):
    cheap = SHOP.dataset().items.filter(pl.col("price") < 20)["item_id"].implode()
    edit = add(clicked=pl.col("item_id").is_in(cheap))
    assert "'price' gives the label away" in str(validate(events=edit).checks)
    assert validate({"checks": {"trusted_features": ["price"]}}, events=edit).passed


def test_honest_features_pass_however_strong_or_many_their_values(validate):
    honest = {
        "unique": pl.format("e{}", ROW),
        "session": pl.col("request_id"),
        "continuous": noise(),
        "strong": CLICKED | (noise() < 0.25),
    }
    assert validate({"events": {"context": list(honest)}}, events=add(**honest)).passed


@pytest.mark.parametrize(
    ("settings", "edits", "note"),
    [
        ({}, {"events": add(clicked=pl.lit(1))}, "log of positives"),
        ({}, {"events": add(timestamp=ROW // 10)}, "before 1980"),
        ({}, {"events": add(user_id="u" + (ROW // 2).cast(str).str.zfill(4))}, "not in the users table"),
        ({}, {"events": put("device", "Mobile")}, "'Mobile' and 'mobile' count as different"),
        ({"events": {"time": False}}, {}, "no time column"),
        ({"events": {"where": "position <= 5"}}, {}, 'rows that do not meet "position <= 5": events.csv row 7'),
        ({}, {"items": add(price=pl.lit("NA"))}, "'price' is empty in every row"),
        ({"items": {"list_separator": ";"}}, {}, "Is list_separator right?"),
        ({"checks": {"max_unknown_item_share": 1}}, {"items": lambda t: t.head(9)}, "not in the items table"),
    ],
)
def test_unusual_data_passes_with_a_note(validate, settings, edits, note):
    report = validate(settings, **edits)
    assert report.passed
    assert note in " ".join(report.notes)
