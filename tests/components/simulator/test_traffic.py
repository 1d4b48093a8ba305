import polars as pl
import pytest

from recfunnel.components.errors import UserError
from recfunnel.components.simulator import Shop
from recfunnel.components.simulator.traffic import Traffic

DAY = 86_400


class Site:
    """Offers the newest items that it has been told of, and keeps what it is sent."""

    def __init__(self, shop):
        self.items, self.users = shop.catalogue.table["item_id"].to_list(), set(shop.shoppers.table["user_id"])
        self.asked, self.clicks = {}, []

    def post(self, route, body):
        self.items += [row["item_id"] for row in body.get("items", ())]
        self.users |= {row["user_id"] for row in body.get("users", ())}
        self.clicks += body.get("events", ())
        if route != "/recommend":
            return {}
        assert body["user_id"] in self.users
        request_id = f"{body['user_id']} {body['timestamp']}"
        self.asked[request_id] = body
        items = [{"item_id": item_id} for item_id in self.items[-body["n"] :]]
        return {"request_id": request_id, "model_version": 1, "items": items}


def live(shop, days, visits):
    site = Site(shop)
    traffic = Traffic(shop, site.post, visits)
    return site, pl.concat(hour for day in range(days) for hour in traffic.day(shop.end + day * DAY))


def test_items_and_users_arrive_before_they_are_needed_and_clicks_follow_the_truth(small_shop):
    site, shown = live(small_shop, 10, 150)
    assert 3 < len(site.items) - len(small_shop.catalogue) < 25
    assert len(site.items) == len(set(site.items))
    assert not shown["user_id"].is_in(small_shop.shoppers.table["user_id"].implode()).all()
    assert shown["chance"].min() > 0, "nothing is offered before its launch"
    assert shown["clicked"].mean() == pytest.approx(shown["chance"].mean(), abs=0.008)
    assert len(site.clicks) == shown["clicked"].sum()
    for click in site.clicks:
        assert 0 < click["timestamp"] - site.asked[click["request_id"]]["timestamp"] < 60


def test_the_same_day_brings_the_same_visitors_and_a_quiet_one_none(small_shop):
    assert live(small_shop, 1, 50)[1].equals(live(small_shop, 1, 50)[1])
    assert live(small_shop, 1, 1e-9)[1].is_empty()


def test_a_shop_is_found_again_in_its_project_and_in_no_other(tmp_path):
    shop = Shop(3, users=50, items=30)
    shop.write_project(tmp_path / "shop")
    assert Shop.of_project(tmp_path / "shop").world.catalogue.table.equals(shop.world.catalogue.table)
    with pytest.raises(UserError, match="does not hold a simulated shop"):
        Shop.of_project(tmp_path)
