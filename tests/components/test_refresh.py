from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recfunnel.components.bundle import Bundle
from recfunnel.components.funnel import Funnel
from recfunnel.components.refresh import refreshed
from recfunnel.components.request import Request


@pytest.fixture(scope="module")
def dataset(small_shop):
    return small_shop.dataset()


@pytest.fixture(scope="module")
def regular(dataset):
    return dataset.events.filter("clicked")["user_id"].mode().min()


def answers(bundle, users, n=10):
    return Funnel(bundle).recommend([Request(user) for user in users], n)


def everything(bundle, user):
    [ranking] = answers(bundle, [user], 1000)
    return set(ranking.item_ids)


def test_the_same_data_in_another_order_changes_no_answer(funnel, dataset):
    shuffled = replace(dataset, users=dataset.users.reverse(), items=dataset.items.reverse())
    users = [None, *dataset.users["user_id"][:30]]
    assert answers(refreshed(funnel.bundle, shuffled), users) == answers(funnel.bundle, users)


def test_news_reaches_the_answers_and_survives_saving(funnel, dataset, regular, tmp_path):
    [before] = answers(funnel.bundle, [regular])
    best, dropped = before.item_ids[:2]
    click = dataset.events.tail(1).with_columns(pl.col("timestamp") + 60, clicked=True, item_id=pl.lit(best))
    clicks = [click.with_columns(user_id=pl.lit(user)) for user in (regular, "newcomer")]
    novelty = dataset.items.head(1).with_columns(item_id=pl.lit("novelty"))
    items = pl.concat([novelty, dataset.items.filter(pl.col("item_id") != dropped)])
    newer = replace(dataset, events=pl.concat([dataset.events, *clicks]), items=items, read_at=123.0)

    refreshed(funnel.bundle, newer).save(tmp_path / "newer")
    bundle = Bundle.load(tmp_path / "newer")
    assert everything(bundle, regular) == everything(funnel.bundle, regular) - {best, dropped} | {"novelty"}
    assert everything(bundle, "newcomer") == set(items["item_id"]) - {best}
    assert (bundle.snapshot.end, bundle.snapshot.read_at) == (funnel.bundle.snapshot.end + 60, 123.0)
    assert bundle.catalog.table["item_id"].to_list() == [*dataset.items["item_id"], "novelty"]


def test_a_hidden_item_is_not_offered(funnel, dataset):
    hidden = replace(dataset, unlisted=dataset.items.select("item_id").head(1))
    assert everything(refreshed(funnel.bundle, hidden), "stranger") == set(dataset.items["item_id"][1:])


def test_older_data_gives_the_histories_and_trends_of_then(funnel, dataset, corpus):
    past = corpus.past.snapshot
    snapshot = refreshed(
        funnel.bundle, replace(dataset, events=dataset.events.head(len(past.histories.items)))
    ).snapshot
    assert np.array_equal(snapshot.histories.items, past.histories.items)
    assert snapshot.trends == pytest.approx(past.trends[-1:], abs=1e-5)


def test_a_user_who_left_the_data_is_a_stranger(funnel, dataset, regular):
    others = pl.col("user_id") != regular
    without = replace(dataset, events=dataset.events.filter(others), users=dataset.users.filter(others))
    [number] = funnel.bundle.snapshot.users.vocabulary.numbers([regular])
    once = refreshed(funnel.bundle, without)
    for bundle in (once, refreshed(once, without)):
        users = bundle.snapshot.users
        assert regular not in users.table["user_id"]
        assert len(users) == len(funnel.bundle.snapshot.users)
        assert np.array_equal(users.features.numbers[number], users.features.numbers[0])
        assert answers(bundle, [regular]) == answers(bundle, ["stranger"])


def test_columns_that_the_config_no_longer_names_are_read_as_they_were_learned(funnel, dataset):
    as_text = dataset.items.with_columns(pl.col("price").cast(pl.String), pl.col("tags").list.join("|"))
    changed = replace(dataset, events=dataset.events.drop("context.device"), users=None, items=as_text)
    bundle = refreshed(funnel.bundle, changed)
    assert np.array_equal(bundle.catalog.features.numbers, funnel.bundle.catalog.features.numbers)
    assert len(answers(bundle, ["u0001"])[0].item_ids) == 10
