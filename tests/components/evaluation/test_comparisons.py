from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import REQUEST, TIME, USER
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.durations import DAY
from recfunnel.components.evaluation.duel import _split, duel
from recfunnel.components.evaluation.holdout import HeldOutLists
from recfunnel.components.evaluation.paired import user_scores
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.job import Job
from tests.components.training import BARE, events_of


@pytest.fixture(scope="module")
def checkpoint(bundle_folder, shop_config):
    job = Job(bundle_folder.parent, shop_config, print)
    corpus = job.corpus()
    return Bundle.assemble(shop_config, corpus.past.snapshot, *job.models("mining", corpus.schema))


def test_the_scores_by_user_add_up_to_the_table(funnel):
    evaluation = funnel.bundle.evaluation
    for row, scores in {
        "funnel": evaluation.by_user.funnel,
        "recent popularity": evaluation.by_user.popularity,
    }.items():
        assert np.mean(scores) == pytest.approx(evaluation.lists[row]["ndcg@20"], abs=1e-5)


def test_chance_is_what_random_lists_score(corpus):
    held, rng = HeldOutLists(corpus, "clicked"), np.random.default_rng(0)
    items = np.tile(np.flatnonzero(held.snapshot.items.listed).astype(np.int32), (len(held.users), 1))
    barred = held.snapshot.histories[held.users].excluded(items, "clicked")
    draws = (np.take_along_axis(items, np.argsort(rng.random(items.shape) + barred)[:, :20], 1) for _ in range(200))
    scores = [user_scores(held, "clicked", lists, lists) for lists in draws]
    assert np.mean([each.funnel for each in scores]) == pytest.approx(np.mean(scores[0].chance), rel=0.04)


@pytest.mark.parametrize(("served", "metric"), [(False, "ndcg@20"), (True, "gauc")])
def test_a_model_ties_with_itself(checkpoint, corpus, small_shop, served, metric):
    dataset = small_shop.dataset()
    scores = duel(checkpoint, checkpoint, corpus, dataset, set(dataset.events[USER]) if served else set())
    assert scores.metric == metric
    assert len(scores.candidate) > 30
    assert scores.candidate.mean() > (0.55 if served else 0.2)
    assert scores.candidate == pytest.approx(scores.champion, abs=1e-6)


@pytest.mark.parametrize("days", [1, 30])
def test_the_champion_gets_the_same_past_where_requests_overlap(days):
    rng, count = np.random.default_rng(0), 2000
    times = np.linspace(0, days * DAY, count).tolist()
    events = events_of([(int(rng.integers(80)), int(rng.integers(30)), time, True) for time in times])
    events = events.with_columns(pl.Series(REQUEST, np.arange(count) // 300).cast(pl.String))
    corpus = Corpus.build(Dataset(events), BARE.updated(training={"holdout": 0.3}))

    past, held = _split(events, corpus)
    assert past[TIME].to_list() == sorted(corpus.past.snapshot.histories.times)
    assert past[TIME].max() > held[TIME].min()
    assert len(held) == len(corpus.whole.outcomes_of(corpus.held_out))


def test_only_events_newer_than_the_champion_count(checkpoint, funnel, corpus, small_shop):
    assert duel(checkpoint, funnel.bundle, corpus, small_shop.dataset(), set()) is None
    midway = replace(checkpoint.snapshot, end=(checkpoint.snapshot.end + corpus.whole.snapshot.end) / 2)
    scores = duel(checkpoint, replace(checkpoint, snapshot=midway), corpus, small_shop.dataset(), set())
    assert 0 < len(scores.champion) < funnel.bundle.evaluation.users
