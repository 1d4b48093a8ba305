import numpy as np
import polars as pl
import pytest

from recfunnel.components.config import load_config
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.simulator import Shop

DAY = 86_400


@pytest.fixture(scope="module")
def shop():
    return Shop()


@pytest.fixture(scope="module")
def events(shop):
    return shop.dataset().events


def truth(shop, at, users=200):
    """[user, item]"""
    pairs = shop.dataset().users.head(users).join(shop.dataset().items, how="cross", maintain_order="left_right")
    return shop.click_probability(pairs["user_id"], pairs["item_id"], at).reshape(users, -1)


def test_the_seed_decides_the_shop():
    first, again, other = (Shop(seed, users=300, items=120).dataset().fingerprint() for seed in (0, 0, 1))
    assert first == again != other


def test_the_files_hold_what_is_in_memory(tmp_path):
    shop = Shop(users=300, items=120)
    config = load_config(shop.write_project(tmp_path / "shop"))
    assert config == shop.config()
    assert load_dataset(config, tmp_path / "shop").fingerprint() == shop.dataset().fingerprint()


def test_a_slate_is_distinct_items_for_one_user_at_one_time(shop, events):
    assert events["timestamp"].is_sorted()
    assert events["timestamp"].is_between(shop.start, shop.end).all()
    assert events.n_unique(["request_id", "item_id"]) == events.height
    assert events.n_unique(["request_id", "user_id", "timestamp"]) == events["request_id"].n_unique()


def test_logged_clicks_follow_the_truth_and_the_position_bias(shop, events):
    wanted = shop.click_probability(events["user_id"], events["item_id"], events["timestamp"])
    expected = wanted * shop.look_probability(events["position"], events["context.device"])
    rates = events.select("position", "clicked", expected=expected).group_by("position").mean().sort("position")
    assert rates["clicked"].to_numpy() == pytest.approx(rates["expected"].to_numpy(), abs=0.012)
    assert rates["clicked"][0] > 1.5 * rates["clicked"][-1]
    assert wanted.min() > 0, "nothing is shown before its launch"


def test_an_oracle_gets_three_times_the_clicks_of_popularity(shop, events):
    chances = truth(shop, shop.end)
    best_sellers = events.filter("clicked")["item_id"].value_counts(sort=True)["item_id"].head(10)
    popular = shop.dataset().items["item_id"].is_in(best_sellers.implode()).to_numpy()
    assert np.sort(chances)[:, -10:].mean() > 3 * chances[:, popular].mean()


def test_a_tenth_of_the_items_take_much_of_the_clicks(events):
    counts = events.filter("clicked")["item_id"].value_counts(sort=True)["count"]
    assert counts.head(80).sum() > 0.4 * counts.sum()


def test_tastes_drift_and_items_arrive(shop):
    before, after = truth(shop, shop.start), truth(shop, shop.end)
    old = before.max(axis=0) > 0
    assert 0.7 < old.mean() < 0.9
    assert after.min() > 0
    assert 0.3 < np.corrcoef(before[:, old].ravel(), after[:, old].ravel())[0, 1] < 0.8


def test_the_planted_pair_shows_in_the_log(shop, events):
    log = events.join(shop.dataset().users, on="user_id").join(shop.dataset().items, on="item_id")

    def interaction(user_field, item_field):
        rate = pl.col("clicked").mean()
        return log.select((rate.over(user_field, item_field) - rate.over(item_field)).std()).item()

    assert interaction(*Shop.PLANTED_PAIR) > 2 * interaction("country", "brand")
