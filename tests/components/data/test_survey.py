import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from recfunnel.api.data import init
from recfunnel.cli.commands import app
from recfunnel.components.config import load_config
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.errors import UserError
from recfunnel.components.simulator import Shop

SHOP = Shop(users=200, items=80)
ROWS = 600
ROW = pl.int_range(ROWS)
LOG = pl.select(user_id=ROW % 20, item_id=ROW // 20, timestamp=1_700_000_000 + ROW * 5000)


def cycle(*values):
    return pl.Series(np.random.default_rng(0).permutation(ROWS) % len(values)).replace_strict(dict(enumerate(values)))


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """Runs `init` on the tables, and gives the config and its text."""
    monkeypatch.chdir(tmp_path)

    def survey(log, items=None, **hints):
        log.write_csv("log.csv", include_header="columns" not in hints)
        if items is not None:
            items.write_csv("items.csv")
        path = init("log.csv", items=None if items is None else "items.csv", force=True, **hints)
        return load_config(path), " ".join(path.read_text().replace("#", "").split())

    return survey


def test_the_command_finds_the_shops_own_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHOP.write_project(tmp_path / "data")
    files = ["data/events.csv", "--users", "data/users.csv", "--items", "data/items.csv"]
    result = CliRunner().invoke(app, ["init", *files, "--config", "project/shop.toml"])
    assert 'label = "clicked"' in result.stdout
    assert "recfunnel train --config project/shop.toml" in result.stdout
    config = load_config(tmp_path / "project/shop.toml")
    for name in ("events", "users", "items"):
        assert getattr(config, name) == getattr(SHOP.config(), name).model_copy(update={"path": f"../data/{name}.csv"})
    assert load_dataset(config, tmp_path / "project").fingerprint() == SHOP.dataset().fingerprint()


def test_an_existing_config_is_kept(survey):
    survey(LOG)
    with pytest.raises(UserError, match="--force"):
        init("log.csv")


def test_outcomes_are_left_out_whether_their_names_or_their_values_tell(survey):
    clicked = cycle(0, 0, 1)
    log = LOG.with_columns(is_click=clicked, page=clicked * 7, is_like=ROW % 50 // 49, device=ROW % 3, x=ROW % 7)
    config, text = survey(log)
    assert (config.events.label, config.events.context) == ("is_click", ("device",))
    assert "would leak the label: page, is_like" in text


@pytest.mark.parametrize(
    ("column", "values", "label", "where", "words"),
    [
        ("rating", (1, 3, 4, 5), "rating >= 4", None, "50% of ratings under 4 are skips"),
        ("Stars", (2, 8, 10), "Stars >= 7", None, "are skips"),
        ("rating", (3, *[5] * 19), None, None, "5% of ratings are under 4, so every row is a positive"),
        ("rating", (1, 5, None), None, None, "no rating, so every row is a positive"),
        ("rating", (0, 0, 1), "rating >= 1", None, "are skips"),
        ("rating", (*[1, 5] * 20, None), "rating >= 4", None, "rows have no rating >= 4"),
        ("clicked", ("TRUE", "no", "1.0"), "clicked", None, "66.7% were clicked"),
        ("clicked", (1, None), "clicked == True", None, "empty means skipped"),
        ("type", ("book", "tv show", "review"), None, None, "every row is a positive"),
        ("clicked", (0, 1, 2), "clicked > 0", None, "an impression"),
        ("Event Type", ("view", "click", "buy"), "`Event Type` in ['buy', 'click']", None, "view is a skip"),
        ("event", ("view", "cart", "remove_from_cart"), None, "event not in ['remove_from_cart']", "a positive"),
        ("Quantity", (2, 5, -1), None, "Quantity > 0", "200 returns"),
        ("user_id", ("1", "2", "NA"), None, "user_id not in ['NA']", "no user"),
    ],
)
def test_what_counts_as_a_click_is_chosen_and_said(survey, column, values, label, where, words):
    config, text = survey(LOG.with_columns(cycle(*values).alias(column)))
    assert (config.events.label, config.events.where) == (label, where)
    assert words in text


@pytest.mark.parametrize(
    ("columns", "exclude"),
    [
        ({}, "clicked"),
        ({"item_id": ROW % 7}, "none"),
        ({"item_id": ROW % 7, "timestamp": 1_700_000_000 + ROW}, "clicked"),
        ({"clicked": cycle(0, 1)}, "shown"),
        ({"clicked": (ROW >= 300).cast(int), "item_id": ROW % 300 // 20}, "clicked"),
        ({"rating": cycle(1, 5)}, "shown"),
    ],
)
def test_exclude_follows_how_often_items_are_repeated(survey, columns, exclude):
    assert survey(LOG.with_columns(**columns))[0].serving.exclude == exclude


@pytest.mark.parametrize(
    ("log", "flag", "hints"),
    [
        (LOG.rename({"user_id": "wer"}), "--user", {"user": "wer"}),
        (LOG.rename({"item_id": "product_id"}).with_columns(ad_id=1), "--item", {"item": "ad_id"}),
        (LOG.with_columns(bought=cycle(0, 1)), "--label", {"label": "none"}),
        (LOG.with_columns(label=cycle("good", "bad")), "--label", {"label": "label == 'good'"}),
        (LOG.with_columns(timestamp=cycle("01/02/2024", "03/02/2024")), "--time-format", {"time_format": "%d/%m/%Y"}),
        (LOG.with_columns(timestamp=cycle("spring", "fall")), "--time none", {"time": "none"}),
        (LOG.rename(dict(zip(LOG.columns, "123", strict=True))), "--columns", {"columns": LOG.columns}),
    ],
)
def test_a_flag_is_asked_for_where_the_file_does_not_tell(survey, tmp_path, log, flag, hints):
    with pytest.raises(UserError, match=flag):
        survey(log)
    assert not (tmp_path / "recfunnel.toml").exists()
    assert load_dataset(survey(log, **hints)[0], tmp_path).events.height > 20


@pytest.mark.parametrize(
    ("items", "hints", "message"),
    [
        (None, {"label": "nope"}, "no column 'nope'"),
        (None, {"user": "item_id"}, "named twice"),
        (None, {"clicks": "log.csv", "label": "none"}, "only one"),
        (pl.DataFrame({"0": [1, 2], "tea": ["a", "b"]}), {}, "header row"),
        (pl.DataFrame({"sku": ["x", "y"]}), {}, "No column of items.csv holds the ids"),
    ],
)
def test_a_mistake_is_named(survey, items, hints, message):
    with pytest.raises(UserError, match=message):
        survey(LOG, items, **hints)


def test_an_untidy_export_needs_no_flag(survey, tmp_path):
    (tmp_path / "shown.csv").write_text(
        "Shown, in May\n\n;User;SKU;Date;*\n0;u;a;31.05.2024;1,5\n1;u;b;31.05.2024;2,5\n"
    )
    (tmp_path / "clicks.csv").write_text("uid,product_id,timestamp\nu,b,2024-05-31T00:10:00Z\n")
    config = load_config(init("shown.csv", clicks="clicks.csv"))
    assert load_dataset(config, tmp_path).events.select("item_id", "clicked").rows() == [("a", False), ("b", True)]


def test_the_finest_time_is_taken_and_a_log_with_none_says_so(survey):
    log = LOG.rename({"timestamp": "seen_at"}).with_columns(date=pl.lit("2024-05-31"), play_time=ROW)
    assert survey(log)[0].events.time == "seen_at"
    config, text = survey(log.drop("seen_at", "date"))
    assert config.events.time is False
    assert "file's order" in text


def test_rows_with_no_user_are_skipped_and_counted(survey):
    config, text = survey(LOG.with_columns(user_id=cycle(1.0, 2.0, None)))
    assert config.checks.skip_incomplete_events
    assert "200 rows have no user_id" in text


def test_features_get_their_kinds(survey):
    row = pl.int_range(30)
    items = pl.select(
        number=row + 100,
        sku=row.cast(float),
        brand=pl.format("b{}", row % 4),
        shelf_id=row % 5,
        price=pl.format("{},5", row),
        band=pl.format("[{},{})", row % 3, row % 3 + 1),
        moods=pl.format("m{};n{}", row % 4, row % 3),
        title=pl.format("Tea, part {}", row % 2),
        total_clicks=row,
        **{'odd\x1b"name"': pl.format("x{}", row)},
    )
    config, text = survey(LOG, items)
    assert (config.items.key, config.items.categorical) == ("sku", ("brand", "shelf_id", "band"))
    assert (config.items.numeric, config.items.lists) == (("number", "price"), ("moods",))
    assert config.items.list_separator == ";"
    assert "clicks to be predicted: total_clicks" in text
