from dataclasses import replace
from math import e, log

import numpy as np
import pytest
import torch

from recfunnel.components.config.models import DistillationSettings, StudentSettings
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.learning.layers import SqueezeExcite
from recfunnel.components.prerank.cold import Cold
from recfunnel.components.prerank.distillation import ImpressionCourse, JointCourse, top_against_bottom
from recfunnel.components.prerank.fusion import Attention
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.prerank.tower import Tower
from recfunnel.components.rank.click_tower import ClickTower
from recfunnel.components.rank.clicks import ClickCourse
from recfunnel.components.sampling.samples import Samples


@pytest.fixture(scope="module")
def asked(funnel):
    query = funnel.bundle.snapshot.sample_query(8)
    return query, funnel.bundle.recaller.retrieve(query, 20)


@torch.inference_mode()
def test_the_folded_dot_product_is_the_weighted_sum_of_the_channels(funnel, asked):
    bundle, (query, candidates) = funnel.bundle, asked
    student, snapshot = bundle.student, bundle.snapshot
    items = student.item_channels(snapshot.items.features, snapshot.trends[-1])
    tower, fm = (
        (u[:, None] * v[candidates.items]).sum(2) for u, v in zip(student.user_channels(query), items, strict=True)
    )
    w1, w2 = student.channel_weights
    assert tower.abs().max() > 0.01
    assert w1 != w2
    served = student.score(query, candidates, bundle.student_vectors).scores
    np.testing.assert_allclose(served, w1 * tower + w2 * fm, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"gate": "relu"}, {"fusion": "project"}, {"top": "mlp"}, {"method": "cold"}])
def test_an_untrained_student_has_recalls_scores(funnel, asked, settings):
    bundle = funnel.bundle
    student = new_student(bundle.snapshot.schema, bundle.config.updated(student=settings)).eval()
    student.start_from(bundle.recaller.retriever.model)
    scores = student.score(*asked, catalog_vectors(student, bundle.snapshot)).scores
    np.testing.assert_allclose(scores, asked[1].scores, atol=1e-4)


@pytest.mark.parametrize(("gate", "expected"), [("sigmoid", [2 / (1 + e**3), 1, 2 / (1 + e**-3)]), ("relu", [0, 1, 4])])
def test_senet_gives_each_field_one_weight(gate, expected):
    senet = SqueezeExcite(3, gate)
    senet.layers[-1].bias.data = torch.tensor([-3.0, 0.0, 3.0])
    assert senet(torch.ones(1, 3, 5))[0, :, 0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shortcuts", "reaching"),
    [("none", [False] * 3), ("hidden", [True] * 3), ("fields", [False, True, False])],
)
def test_shortcuts_carry_fields_past_a_dead_layer(shortcuts, reaching):
    tower = Tower(3, 4, 2, StudentSettings(shortcuts=shortcuts), chosen=[1], silent=False)
    tower.hidden[-1].weight.data.zero_()
    fields = torch.ones(1, 3, 4, requires_grad=True)
    tower(fields).sum().backward()
    assert fields.grad[0].any(dim=1).tolist() == reaching


def test_attention_mixes_channels_by_a_softmax_of_all_of_them():
    attention = Attention([1, 1])
    attention.weight.data, attention.bias.data = torch.tensor([[0.0, 0.0], [log(3), 0.0]]), torch.zeros(2)
    assert attention([torch.tensor([[1.0]]), torch.tensor([[5.0]])]).item() == pytest.approx(0.25 * 1 + 0.75 * 5)


def test_cold_keeps_the_fields_that_its_scout_weighs_most_and_serves_in_16_bits(funnel, asked):
    snapshot, config = funnel.bundle.snapshot, funnel.bundle.config.updated(student={"cold_fields": 3})
    scout, student = Cold(snapshot.schema, config, scout=True), Cold(snapshot.schema, config)
    best = [1, scout.users.field_count, len(scout.kept) - 1]
    scout.gate.layers[-1].bias.data[best] = 1
    student.keep_best_fields(scout, *asked)
    assert student.kept.tolist() == best
    assert student.gate is None

    types = []
    student.network.register_forward_hook(lambda _module, _inputs, output: types.append(output.dtype))
    student.eval().score(*asked, catalog_vectors(student, snapshot))
    assert types == [torch.float16]


def test_pairs_set_the_teachers_top_against_its_bottom():
    scores, taught = torch.tensor([[0.0, 1.0, 2.0, 0.5, 9.0]]), torch.tensor([[4.0, 1.0, 3.0, 2.0, 9.0]])
    judged = torch.tensor([[True, True, True, True, False]])
    loss = top_against_bottom(scores, taught, judged, DistillationSettings(pair_loss="hinge"))
    assert loss.item() == pytest.approx(((1.5 + 2) / 2 + 0) / 8)


@pytest.mark.parametrize("soft_loss", ["bce", "mse"])
def test_joint_distillation_waits_for_the_warm_up_and_sends_the_teacher_no_gradient(funnel, corpus, soft_loss):
    config, samples = funnel.bundle.config, Samples.draw(corpus.past, funnel.bundle.config)

    def gradients(**settings):
        torch.manual_seed(0)
        teacher, student, rng = (
            ClickTower(corpus.schema),
            new_student(corpus.schema, config),
            np.random.default_rng(0),
        )
        chosen = DistillationSettings(soft_loss=soft_loss, **settings)
        impressions = ImpressionCourse(student, teacher, funnel.bundle.recaller.retriever, samples, chosen, rng)
        JointCourse(ClickCourse(teacher, samples, rng), impressions).loss(np.arange(40)).backward()
        return teacher.about_pair.weight.grad, student.user_tower.last[0].weight.grad

    alone, waiting, distilled = (
        gradients(teacher_share=0),
        gradients(warm_up_steps=1),
        gradients(warm_up_steps=0),
    )
    assert torch.equal(alone[0], distilled[0])
    assert torch.equal(alone[1], waiting[1])
    assert not torch.allclose(alone[1], distilled[1])


def test_logged_scores_take_the_teachers_place(funnel, corpus):
    bundle, outcomes = funnel.bundle, corpus.past.outcomes
    settings = DistillationSettings(scores="log", teacher_share=1)

    def loss(scores, settings):
        timeline = replace(corpus.past, outcomes=replace(outcomes, scores=scores))
        samples, rng = Samples.draw(timeline, bundle.config), np.random.default_rng(0)
        return (
            ImpressionCourse(bundle.student, None, bundle.recaller.retriever, samples, settings, rng)
            .loss(np.arange(9))
            .item()
        )

    perfect = outcomes.clicked.astype(np.float32)
    on_clicks = loss(perfect, DistillationSettings(scores="log", teacher_share=0))
    assert loss(perfect, settings) == pytest.approx(on_clicks, rel=1e-3)
    assert loss(perfect * np.nan, settings) == 0
