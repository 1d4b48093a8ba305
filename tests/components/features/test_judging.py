from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recfunnel.components.columns import CLICKED, ITEM, REQUEST, TIME
from recfunnel.components.data.dataset import JUDGED
from recfunnel.components.evaluation.holdout import HeldOutSlates
from recfunnel.components.features import judging
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.sampling.samples import Samples


def mixed(shop, start, end):
    """Impressions between two shares of the shop's time, and only the clicks outside."""
    dataset = shop.dataset()
    times = dataset.events[TIME]
    inside = pl.col(TIME).is_between(times.quantile(start), times.quantile(end))
    return replace(
        dataset, events=dataset.events.with_columns(inside.alias(JUDGED)).filter(pl.col(JUDGED) | pl.col(CLICKED))
    )


def test_rows_from_a_source_with_no_skips_stay_out_of_the_click_model(small_shop, shop_config, monkeypatch):
    monkeypatch.setattr(judging, "_MIN_OF_EACH_OUTCOME", 100)
    dataset = mixed(small_shop, 0.6, 0.97)
    corpus = Corpus.build(dataset, shop_config)
    samples, outcomes = Samples.draw(corpus.past, shop_config), corpus.past.outcomes
    impressions = dataset.events.head(len(outcomes.items)).filter(JUDGED)
    assert corpus.schema.click_rate == pytest.approx(impressions[CLICKED].mean())
    assert outcomes.clicked[samples.slates.outcomes].tolist() == impressions[CLICKED].to_list()
    assert len(samples.positives.items) == outcomes.clicked.sum() > 2 * impressions[CLICKED].sum()
    assert len(HeldOutSlates(corpus).clicked) == dataset.events[JUDGED].sum() - len(impressions)


@pytest.mark.parametrize("start", [0.85, 0.99])
def test_a_trickle_of_impressions_starts_no_click_model(small_shop, shop_config, start):
    corpus = Corpus.build(mixed(small_shop, start, 1), shop_config)
    assert not corpus.schema.has_impressions
    assert not len(Samples.draw(corpus.whole, shop_config).slates)


def test_the_click_model_outlives_a_last_slice_of_bare_clicks(small_shop, shop_config):
    dataset = mixed(small_shop, 0, 0.7)
    corpus = Corpus.build(dataset, shop_config)
    learned, checked = Samples.draw(corpus.past, shop_config).slates.outcomes, HeldOutSlates(corpus).clicked
    assert len(learned) + len(checked) == dataset.events[JUDGED].sum()
    assert 0 < checked.mean() < 2 * corpus.schema.click_rate < 0.5
    assert len(Samples.draw(corpus.whole, shop_config).slates.outcomes) == dataset.events[JUDGED].sum()


def test_rows_with_no_request_id_are_requests_of_their_own(small_shop, shop_config):
    dataset = small_shop.dataset()
    variants = dataset.events.drop(REQUEST), dataset.events.with_columns(pl.lit(None, pl.String).alias(REQUEST))
    absent, null = (Corpus.build(replace(dataset, events=events), shop_config).schema for events in variants)
    assert absent.requests_per_user == null.requests_per_user > 1


def test_a_hidden_item_keeps_its_row_and_features(small_shop, shop_config, corpus):
    dataset = small_shop.dataset()
    items = Corpus.build(replace(dataset, unlisted=dataset.items.select(ITEM)[2]), shop_config).whole.snapshot.items
    assert np.flatnonzero(~items.listed).tolist() == [0, 3]
    assert np.array_equal(items.features.numbers, corpus.whole.snapshot.items.features.numbers)
