"""The contract that every method keeps: chosen in the config, trained by the same steps, saved and served."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from recfunnel.components import columns, steps
from recfunnel.components.errors import UserError
from recfunnel.components.funnel import Funnel
from recfunnel.components.request import Request
from recfunnel.components.simulator import Shop
from recfunnel.components.steps import run_all
from tests.components.training import BARE

METHODS = {
    "default": {},
    "F1 dwell": {"sampling": {"min_dwell_ms": 500}},
    "F2 above a click": {"sampling": {"skips": "above_click"}},
    "F3 skipped": {"sampling": {"skipped": True, "popularity_exponent": 0.5}},
    "F4 thinning": {"sampling": {"thinning": 1e-3}},
    "M1 all FM": {"teacher": {"method": "fm"}, "student": {"channels": ["fm"]}},
    "M2 BPR": {"recall": {"loss": "bpr"}},
    "M2 hinge": {"recall": {"loss": "hinge"}},
    "M2 in-batch": {"sampling": {"in_batch": True}},
    "M3 approximate": {"recall": {"exact_up_to": 0}, "channels": {"i2i": 5, "u2u2i": 5}},
    "M4 M5 channels": {"channels": {"i2i": 5, "u2u2i": 5, "new_items": 5, "min_clicks": 1, "days": 20}},
    "H1 hardest": {"sampling": {"hardest": 2}},
    "H2 ranks": {"mining": {"method": "ranks"}},
    "H3 rules": {"sampling": {"same_field": "brand"}, "events": {"disliked": "disliked"}},
    "T2 off": {"clicks": {"use_position": False}, "blend": {"popularity_penalty": 0.2}},
    "S1 plain": {
        "student": {"channels": ["tower"]},
        "distillation": {"method": "impressions", "teacher_share": 0},
    },
    "S2 sigmoid": {"student": {"gate": "sigmoid"}},
    "S2 ReLU": {"student": {"gate": "relu"}},
    "S3 off": {"student": {"shortcuts": "none"}},
    "S3 fields": {"student": {"shortcuts": "fields", "shortcut_fields": ["age_group", "brand"]}},
    "S5 projection": {"student": {"fusion": "project"}},
    "S5 attention": {"student": {"fusion": "attention", "auxiliary_weight": 0.2}},
    "S6 network": {"student": {"top": "mlp"}},
    "S7 COLD": {"student": {"method": "cold"}},
    "D1 squares": {"distillation": {"method": "impressions", "soft_loss": "mse"}},
    "D1 logged": {"distillation": {"method": "impressions", "scores": "log"}},
    "D2 joint": {"distillation": {"method": "joint", "warm_up_steps": 5}},
    "D3 BPR": {"distillation": {"method": "pairs"}},
    "D3 hinge": {"distillation": {"method": "pairs", "pair_loss": "hinge"}},
}
NEEDS_A_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
SHOP = Shop(users=250, items=80)
QUICK = SHOP.config().updated(
    events={"dwell": "dwell", "score": "score"},
    serving={"recall_candidates": 40, "prerank_candidates": 15},
    recall={"max_epochs": 3, "width": 16},
    teacher={"max_epochs": 1, "width": 16},
    clicks={"max_epochs": 2},
    student={"max_epochs": 1},
    mining={"rounds": 1},
)


def suits(users, items):
    """The planted pattern: the young like the cheap half of the catalogue, and the others the rest."""
    young = SHOP.shoppers.table.filter(pl.col("age_group") < "35")[columns.USER]
    cheap = SHOP.catalogue.table.filter(pl.col("price") < pl.col("price").median())[columns.ITEM]
    return np.isin(users, young.to_list()) == np.isin(items, cheap.to_list())


@pytest.fixture(scope="module")
def data():
    dataset, rng = SHOP.dataset(), np.random.default_rng(0)
    events = dataset.events
    chances = np.where(suits(events[columns.USER].to_list(), events[columns.ITEM].to_list()), 0.6, 0.01)
    clicked = rng.random(len(events)) < chances
    outcomes = {
        columns.CLICKED: clicked,
        columns.DWELL: rng.exponential(5000, len(events)),
        columns.SCORE: np.where(rng.random(len(events)) < 0.1, np.nan, chances),
        columns.DISLIKED: ~clicked & (chances < 0.02),
    }
    return replace(dataset, events=events.with_columns(pl.Series(*column) for column in outcomes.items()))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_A_GPU)])
@pytest.mark.parametrize("method", METHODS)
def test_the_contract(data, tmp_path, method, device):
    funnel = Funnel.load(run_all(data, QUICK.updated(**METHODS[method], compute={"device": device}), tmp_path))
    users, items = (
        data.events[columns.USER].unique(maintain_order=True).to_list(),
        data.items[columns.ITEM].to_list(),
    )
    requests = [Request(user) for user in [*users, "stranger", None]]
    clicked = set(data.events.filter(columns.CLICKED).select(columns.USER, columns.ITEM).iter_rows())

    pairs = [
        (request.user_id, item)
        for request, ranking in zip(requests, funnel.recommend(requests, 5), strict=True)
        for item in ranking.item_ids
    ]
    assert len(set(pairs)) == 5 * len(requests)
    assert not clicked & set(pairs)
    assert suits(*zip(*pairs[:-10], strict=True)).mean() > 0.8

    for order in (funnel.prerank, funnel.rank):
        whole, empty = order(requests[:2], [["unknown", *items], []])
        [alone] = order(requests[:1], [whole.item_ids[3:4]])
        assert (whole.item_ids[-1], empty.item_ids) == ("unknown", [])
        assert len(set(whole.scores)) > len(items) / 2
        assert alone.scores[0] == pytest.approx(whole.scores[3], abs=2e-3)
    assert funnel.recommend([], 5) == []


@pytest.mark.parametrize(
    ("settings", "need"),
    [
        ({"sampling": {"min_dwell_ms": 1}}, "events.dwell"),
        ({"sampling": {"skips": "above_click"}}, "events.request"),
        ({"sampling": {"skipped": True}}, "events.label"),
        ({"sampling": {"same_field": "brand"}}, r"\[items\]"),
        ({"distillation": {"method": "joint"}}, "events.label"),
        ({"distillation": {"scores": "log"}}, "events.score"),
        ({"student": {"shortcut_fields": ["brand"]}}, r"\[users\] or \[items\]"),
    ],
)
def test_a_method_that_the_data_cannot_feed_is_refused_before_training(data, tmp_path, settings, need):
    job = steps.Job(tmp_path, BARE.updated(**settings), lambda *_: None)
    clicks = data.events.filter(columns.CLICKED).select(columns.USER, columns.ITEM, columns.TIME, columns.CLICKED)
    replace(data, events=clicks).save(job.dataset_folder)
    with pytest.raises(UserError, match=need):
        steps.build_features(job)
