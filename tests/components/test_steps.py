"""Whole trainings on small logs with a planted pattern."""

import shutil
import weakref

import numpy as np
import polars as pl
import pytest

from recfunnel.components import columns, steps
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation import validation
from recfunnel.components.funnel import Funnel
from recfunnel.components.request import Request
from recfunnel.components.steps import run_all
from tests.components.training import BARE, events_of

HOUR = 3600
ITEMS = [str(item) for item in range(60)]
QUICK = BARE.updated(recall={"max_epochs": 2}, teacher={"max_epochs": 2}, mining={"rounds": 1})


def walks(users=200, length=8):
    """Each user starts anywhere and always goes on to the next item."""
    starts = np.random.default_rng(0).integers(len(ITEMS), size=users)
    rows = [
        (user, ITEMS[(start + step) % len(ITEMS)], (user + step) * HOUR, True)
        for user, start in enumerate(starts)
        for step in range(length)
    ]
    following = {str(user): ITEMS[(start + length) % len(ITEMS)] for user, start in enumerate(starts)}
    return Dataset(events_of(sorted(rows, key=lambda row: row[2]))), following


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    reports = []
    folder = run_all(walks()[0], QUICK, tmp_path_factory.mktemp("walks"), lambda *report: reports.append(report))
    return folder, reports


@pytest.mark.parametrize("model", ["recall", "student", "teacher"])
def test_each_relevance_model_finds_the_next_step_of_a_walk(walked, model):
    funnel, following = Funnel.load(walked[0]), walks()[1]
    funnel.bundle.ranker.recall_share.zero_()
    requests = [Request(user) for user in following]
    unseen = [ranking.item_ids for ranking in funnel.recall(requests, len(ITEMS))]
    order = {
        "recall": lambda *_: funnel.recall(requests, 1),
        "student": funnel.prerank,
        "teacher": funnel.rank,
    }[model]
    firsts = [ranking.item_ids[0] for ranking in order(requests, unseen)]
    assert np.mean(np.array(firsts) == list(following.values())) > 0.9


def test_a_dropped_funnel_frees_its_bundle_at_once(walked):
    funnel = Funnel.load(walked[0])
    funnel.recommend([Request("0", filter={columns.ITEM: ITEMS[:5]})], 3)
    bundle = weakref.ref(funnel.bundle)
    del funnel
    assert bundle() is None


def test_the_same_seed_gives_the_same_bundle_and_another_seed_another(walked, tmp_path):
    def manifest(folder):
        return (folder / "manifest.json").read_text()

    assert manifest(run_all(walks()[0], QUICK, tmp_path / "same")) == manifest(walked[0])
    other = run_all(walks()[0], QUICK.updated(training={"seed": 1}), tmp_path / "other")
    assert (other / "ranker.safetensors").read_bytes() != (walked[0] / "ranker.safetensors").read_bytes()


@pytest.mark.parametrize(("qualities", "rounds_kept"), [([0.5, 0.4], 0), ([0.5, 0.6, 0.6], 1)])
def test_a_mining_round_is_kept_only_if_validation_improves(walked, tmp_path, monkeypatch, qualities, rounds_kept):
    folder = shutil.copytree(walked[0].parent, tmp_path / "job")
    job, scores = (
        steps.Job(folder, QUICK.updated(mining={"rounds": 5}), lambda *_: None),
        iter(qualities),
    )
    monkeypatch.setattr(validation, "recall_quality", lambda *_: next(scores))
    steps.mine_negatives(job)
    before, after = ((folder / step / "recall.safetensors").read_bytes() for step in ("recall", "mining"))
    assert job.choices("mining") == {"rounds": rounds_kept}
    assert (before != after) == bool(rounds_kept)


def test_the_click_tower_finds_a_planted_affinity_and_its_true_rates(tmp_path):
    rng, count = np.random.default_rng(0), 20_000
    users, items = rng.integers(2000, size=count), rng.integers(len(ITEMS), size=count)
    clicked = rng.random(count) < np.where(users % 2 == items % 2, 0.6, 0.1)
    dataset = Dataset(
        events_of(list(zip(users.tolist(), items.tolist(), range(0, 60 * count, 60), clicked.tolist(), strict=True))),
        users=pl.DataFrame({columns.USER: range(2002), "side": np.arange(2002) % 2}).cast(pl.String),
    )
    config = QUICK.updated(users={"path": "users.csv", "categorical": ["side"]}, mining={"rounds": 0})
    [ranking] = Funnel.load(run_all(dataset, config, tmp_path)).rank([Request("2001")], [ITEMS])
    assert {int(item) % 2 for item in ranking.item_ids[:30]} == {1}
    assert np.mean(ranking.scores[:30]) == pytest.approx(0.6, abs=0.07)
    assert np.mean(ranking.scores[30:]) == pytest.approx(0.1, abs=0.04)


@pytest.fixture(scope="module")
def habits():
    """Each user buys the same three items every week. The catalogue has dropped item 0."""
    rng = np.random.default_rng(0)
    own = {str(user): rng.choice(ITEMS, 3, replace=False).tolist() for user in range(100)}
    rows = [
        (user, item, (168 * week + int(user)) * HOUR, True, f"{user}-{week}")
        for week in range(6)
        for user in own
        for item in own[user]
    ]
    return Dataset(events_of(rows, columns.REQUEST), items=pl.DataFrame({columns.ITEM: ITEMS[1:]})), own


def test_things_bought_again_get_past_a_narrow_pre_rank_unless_they_are_unlisted(habits, tmp_path):
    dataset, own = habits
    config = BARE.updated(items={"path": "items.csv"}, serving={"exclude": "none", "prerank_candidates": 1})
    rankings = Funnel.load(run_all(dataset, config, tmp_path)).recommend([Request(user) for user in own], 3)
    for items, ranking in zip(own.values(), rankings, strict=True):
        listed = set(items) - {"0"}
        assert set(ranking.item_ids[: len(listed)]) == listed
        assert ranking.sources[0] == "buy_again"
        assert "0" not in ranking.item_ids


def test_a_log_of_nothing_but_repeats_names_the_setting_it_needs(habits, tmp_path):
    with pytest.raises(UserError, match='exclude = "none"'):
        run_all(habits[0], QUICK, tmp_path)
