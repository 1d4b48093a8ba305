from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.funnel import Funnel
from recfunnel.components.recall.audience import log_chances
from recfunnel.components.recall.mining import RanksCourse
from recfunnel.components.recall.sources import directions
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.request import Request
from recfunnel.components.sampling.samples import Samples

DAY = 86_400


@pytest.fixture(scope="module")
def events(small_shop):
    return small_shop.dataset().events


@pytest.fixture(scope="module")
def regulars(events):
    return [Request(user) for user in events.filter(CLICKED)[USER].value_counts().sort("count", USER)[USER][-40:]]


def with_channels(funnel, **channels):
    bundle = funnel.bundle
    config = bundle.config.updated(channels=channels, serving={"recall_candidates": 10})
    return Funnel(
        Bundle.assemble(config, bundle.snapshot, bundle.recaller.retriever.model, bundle.student, bundle.ranker)
    )


@pytest.mark.parametrize("channel", ["i2i", "u2u2i"])
def test_a_channel_fills_its_quota_with_items_that_suit_the_user(funnel, small_shop, regulars, channel):
    rankings = with_channels(funnel, **{channel: 4}).recall(regulars, 1000)
    assert {Counter(ranking.sources)[channel] for ranking in rankings} == {4}
    everything = [
        (request.user_id, *row)
        for request, ranking in zip(regulars, rankings, strict=True)
        for row in zip(ranking.item_ids, ranking.sources, strict=True)
    ]
    users, items, sources = zip(*everything, strict=True)
    chances = small_shop.click_probability(users, items, small_shop.end)
    assert chances[np.array(sources) == channel].mean() > 1.5 * chances.mean()


def test_new_items_have_their_own_quota_and_the_main_index_holds_only_the_established(funnel, events, regulars):
    is_recent = pl.col(TIME) >= events[TIME].max() - 10 * DAY
    established = set(events.filter(is_recent, CLICKED)[ITEM].value_counts().filter(pl.col("count") >= 3)[ITEM])
    [ranking] = with_channels(funnel, new_items=2, min_clicks=3, days=10).recall([Request()], 1000)
    new = {item for item, source in zip(ranking.item_ids, ranking.sources, strict=True) if source == "new_items"}
    assert len(new) == 2
    assert not new & set(events.filter(~is_recent)[ITEM])
    assert set(ranking.item_ids) == established | new


def test_similar_items_are_mostly_of_the_same_category(funnel):
    categories = dict(funnel.bundle.catalog.table.select(ITEM, "category").iter_rows())
    pairs = [(item, other) for item in categories for other in funnel.similar_items(item, 3).item_ids]
    assert len(pairs) == 3 * len(categories)
    assert all(item != other for item, other in pairs)
    assert np.mean([categories[item] == categories[other] for item, other in pairs]) > 0.5
    assert funnel.similar_items("unknown", 3).item_ids == []


def test_an_audience_wants_the_item_more_than_others_do_and_has_not_clicked_it(funnel, small_shop, events):
    clicks, everyone, lifts = events.filter(CLICKED), events[USER].unique().to_list(), []
    for item in clicks[ITEM].value_counts().sort("count", ITEM)[ITEM][-10:]:
        audience = list(funnel.audience(item, 20))
        assert len(audience) == 20
        assert not set(audience) & set(clicks.filter(pl.col(ITEM) == item)[USER])
        chosen, usual = (
            small_shop.click_probability(users, [item] * len(users), small_shop.end) for users in (audience, everyone)
        )
        lifts.append(chosen.mean() / usual.mean())
    assert np.mean(lifts) > 1.3
    assert funnel.audience("unknown", 20) == {}


def test_mined_negatives_come_from_the_middle_ranks_one_to_a_hundred_and_are_never_positives(funnel, corpus):
    config, retriever, timeline = funnel.bundle.config, funnel.bundle.recaller.retriever, corpus.whole
    samples = Samples.draw(timeline, config)
    course = RanksCourse(RecallCourse(retriever.model, samples, config, np.random.default_rng(0)), retriever, 300)
    assert course.negatives.shape == (300, config.sampling.negatives // 100)

    requests, (rows, slots) = samples.positives.requests[course.chosen], np.nonzero(course.negatives)
    order = retriever.search(timeline.query(requests), 150, "none").items
    ranks = 1 + (order[rows] == course.negatives[rows, slots, None]).argmax(axis=1)
    # 101 to 500 of 5,000 items is 4 to 15 of these 150.
    assert set(ranks) == set(range(4, 16))
    clicked = timeline.outcomes.clicked
    positives = set(zip(timeline.users_of(clicked), timeline.outcomes.items[clicked], strict=True))
    assert not positives & set(zip(timeline.requests.users[requests[rows]], course.negatives[rows, slots], strict=True))


def test_the_hardest_of_a_batch_are_other_requests_best_scored_positives(funnel, corpus):
    config = funnel.bundle.config.updated(sampling={"hardest": 2}, serving={"exclude": "none"})
    retriever, samples, rng = (
        funnel.bundle.recaller.retriever,
        Samples.draw(corpus.whole, config),
        np.random.default_rng(0),
    )
    batch = np.arange(len(samples.positives))[-20:]
    query, (positives, _) = (
        corpus.whole.query(samples.positives.requests[batch]),
        samples.positives.draw(batch, rng),
    )
    query = replace(query, periods=np.full(20, len(corpus.whole.snapshot.trends) - 1))
    with torch.no_grad():
        [hardest] = RecallCourse(retriever.model, samples, config, rng)._hardest(
            retriever.model.user_vectors(query), query, positives
        )
    others = np.array([np.where(np.isin(positives.ravel(), own), 0, positives.ravel()) for own in positives])
    for found, ranked in zip(hardest, retriever.score(query, others).best(others.shape[1]).items, strict=True):
        assert found.tolist() == list(dict.fromkeys(ranked.tolist()))[:2]


@pytest.mark.parametrize("count", [1, 7, 10_000])
def test_lookalikes_are_the_top_of_a_plain_scan(funnel, events, count):
    bundle, item_id = funnel.bundle, events.filter(CLICKED)[ITEM].mode().sort()[0]
    [item], vectors = bundle.catalog.vocabulary.numbers([item_id]), bundle.recaller.retriever.vectors
    cosines = np.delete(directions(vectors) @ directions(vectors)[item], [0, item])
    assert funnel.similar_items(item_id, count).scores == pytest.approx(np.sort(cosines)[::-1][:count], abs=1e-5)

    chances = log_chances(bundle.audience_vectors, vectors[item])
    clickers = bundle.snapshot.users.vocabulary.numbers(events.filter(CLICKED, item_id=item_id)[USER])
    expected = np.sort(np.delete(chances, [0, *clickers]))[::-1][:count]
    assert list(funnel.audience(item_id, count).values()) == pytest.approx(expected)
    assert Funnel(replace(bundle, audience_vectors=None)).audience(item_id, count) == funnel.audience(item_id, count)


def test_a_users_chances_of_all_items_add_up_to_about_one(funnel):
    bundle = funnel.bundle
    totals = sum(np.exp(log_chances(bundle.audience_vectors, item)) for item in bundle.recaller.retriever.vectors[1:])
    assert np.median(totals) == pytest.approx(1, abs=0.15)
