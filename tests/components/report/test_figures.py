"""What is measured for a report."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components import columns, steps
from recfunnel.components.bundle import Bundle
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.evaluation.holdout import HeldOutLists
from recfunnel.components.report import counts, passage
from recfunnel.components.report.axes import Axis
from recfunnel.components.report.figures import Counts, Estimate, trusted
from recfunnel.components.report.intervals import ratio_of
from recfunnel.components.report.measuring import head_items, measure
from recfunnel.components.report.passage import Passage
from tests.components.report.reports import trained
from tests.components.training import BARE, events_of


@pytest.fixture(scope="module")
def job(bundle_folder, shop_config):
    return steps.Job(bundle_folder.parent, shop_config, lambda *_: None)


@pytest.fixture(scope="module")
def figures(job):
    return measure(job)


def passage_with(job, **sections):
    corpus, config = job.corpus(), job.config.updated(**sections)
    bundle = Bundle.assemble(config, corpus.past.snapshot, *job.models("mining", corpus.schema))
    return Passage(bundle, HeldOutLists(corpus, config.serving.exclude))


def test_the_figures_agree_with_the_evaluation_and_add_up(figures):
    evaluation, segments = figures.evaluation, figures.segments
    whole, known, new = segments["all"], segments["known"], segments["new"]
    assert whole.funnel == pytest.approx(evaluation.lists["funnel"]["ndcg@20"])
    assert whole.baseline == pytest.approx(evaluation.lists[whole.baseline_name]["ndcg@20"])
    assert known.users + new.users == whole.users == evaluation.users
    assert known.users * known.funnel + new.users * new.funnel == pytest.approx(whole.users * whole.funnel)
    assert segments["head"].baseline > 5 * segments["tail"].baseline

    found = [stage.found for stage in figures.stages.values()]
    assert [stage.items for stage in figures.stages.values()] == [150, 100, 30, 20]
    assert found == sorted(found, reverse=True)
    assert found[-1] == pytest.approx(evaluation.lists["funnel"]["recall@20"])

    expected = sum(each.impressions * each.predicted for each in figures.calibration)
    observed = sum(each.impressions * each.observed.value for each in figures.calibration)
    assert expected / observed == pytest.approx(evaluation.slates["ranker"]["calibration"])


def test_the_head_is_the_fewest_items_with_half_of_the_clicks(funnel):
    history, is_head = funnel.bundle.snapshot.histories, head_items(funnel.bundle)
    clicks = np.bincount(history.items[history.clicked], minlength=len(is_head))
    assert clicks[is_head].sum() >= clicks.sum() / 2 > clicks[is_head].sum() - clicks[is_head].min()
    assert clicks[is_head].min() >= clicks[~is_head].max()


@pytest.mark.parametrize("serving", [{"recall_candidates": 120, "prerank_candidates": 120}, {"prerank": False}])
def test_a_replay_gives_what_the_funnel_would_where_all_candidates_were_ranked(job, serving):
    present = passage_with(job, serving=serving, channels={"trending": 5})
    tried = counts.try_smaller(present)
    assert tried[0].recall == 50
    for each in tried[:3]:
        smaller = serving | {"recall_candidates": each.recall, "prerank_candidates": each.prerank}
        lists = passage_with(job, serving=smaller, channels={"trending": 5}).lists
        kept = present.quality(lists).sum() / present.quality(present.lists).sum()
        assert each.kept.value == pytest.approx(kept)


def test_counts_are_suggested_only_if_the_funnel_itself_confirms_them(job):
    def claimed(*pairs):
        return [Counts(recall=wide, prerank=narrow, kept=Estimate(value=1, low=1, high=1)) for wide, narrow in pairs]

    present = passage_with(job, serving={"recall_candidates": 1000, "prerank_candidates": 1000})
    assert counts.suggest(present, claimed((200, 200), (1000, 1000))).recall == 200
    assert counts.suggest(present, claimed((20, 20), (1000, 1000))) is None


def test_counts_below_a_failure_are_not_trusted():
    lows = {(50, 20): 1, (50, 50): 1, (100, 20): 0.98, (100, 50): 1}
    tried = [Counts(recall=w, prerank=n, kept=Estimate(value=1, low=low, high=1)) for (w, n), low in lows.items()]
    assert [(each.recall, each.prerank) for each in trusted(tried)] == [(50, 50), (100, 50)]


@pytest.mark.parametrize("users", [20, 100, 500, 5000])
def test_a_loss_of_two_percent_is_seldom_taken_for_under_one(users):
    rng = np.random.default_rng(0)

    def passes(loss):
        reference = rng.random(users) * (np.arange(users) % 5 == 0)
        return ratio_of(reference * (rng.random(users) >= loss), reference, loss).low >= 0.99

    assert np.mean([passes(0.02) for _ in range(400)]) < 0.025
    assert users < 5000 or np.mean([passes(0.001) for _ in range(100)]) > 0.9


def test_a_wide_funnel_is_measured_on_some_of_the_users(job, monkeypatch):
    whole = passage_with(job)
    monkeypatch.setattr(passage, "_MAX_COST", len(whole.users) * passage.cost(100, 30) / 2.5)
    some = passage_with(job)
    assert some.users.tolist() == whole.users[::3].tolist()
    assert some.quality(some.lists) == pytest.approx(whole.quality(whole.lists)[::3])


def test_the_field_that_decides_matters_and_a_constant_one_does_not(tmp_path):
    """Each user comes once, and clicks an item of their own side."""
    rng, count = np.random.default_rng(0), 3000
    sides = rng.integers(2, size=count)
    items = 2 * rng.integers(20, size=count) + sides
    users = pl.DataFrame({columns.USER: range(count), "side": sides, "coin": rng.integers(2, size=count), "same": 1})
    events = events_of([(user, item, 600 * user, True) for user, item in enumerate(items.tolist())])
    config = BARE.updated(
        users={"path": "users.csv", "categorical": ["side", "coin", "same"]}, teacher={"method": "fm"}
    )
    fields = trained(Dataset(events, users=users.cast(pl.String)), config, tmp_path).figures.fields
    assert fields["user.side"] > 0.3
    assert fields["user.side"] > 2 * fields["user.coin"]
    assert fields["user.same"] == 0


@given(st.lists(st.floats(-1e6, 1e6), min_size=1))
def test_an_axis_has_few_ticks_and_holds_its_values(values):
    axis = Axis.over(values, 0, 100)
    assert 2 <= len(axis.ticks) <= 7
    assert all(0 <= axis(value) <= 100 for value in values)
