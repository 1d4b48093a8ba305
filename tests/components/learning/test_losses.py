from math import e, log

import pytest
import torch

from recfunnel.components.learning.losses import (
    MASKED,
    binary_cross_entropy,
    centred_squares,
    listwise,
    pairwise,
    sampled_softmax,
)

T = torch.tensor


def test_sampled_softmax():
    loss = sampled_softmax(T([[2.0, 0.0]]), T([[1.0, 0.0, MASKED]]), weights=T([[1.0, 0.5]]))
    assert loss.item() == pytest.approx(-log(e**2 / (e**2 + e + 1)) - 0.5 * log(1 / (1 + e + 1)))


def test_sampled_softmax_has_the_gradient_of_its_value():
    generator = torch.Generator().manual_seed(0)
    positives, negatives = (torch.randn(3, n, dtype=torch.float64, generator=generator) for n in (2, 5))
    inputs = positives.requires_grad_(), negatives.requires_grad_(), torch.ones(3, 2)
    assert torch.autograd.gradcheck(sampled_softmax, inputs)


def test_a_request_with_every_negative_masked_teaches_nothing():
    negatives = torch.full((1, 3), MASKED, requires_grad=True)
    loss = sampled_softmax(T([[0.0]]), negatives, T([[1.0]]))
    loss.backward()
    assert loss.item() == 0
    assert not negatives.grad.any()


def test_binary_cross_entropy_with_hard_and_soft_labels():
    loss = binary_cross_entropy(T([log(3), log(3), 9.0]), T([1.0, 0.5, 0.0]), weights=T([1.0, 2.0, 0.0]))
    assert loss.item() == pytest.approx(-log(3 / 4) - log(3 / 4) - log(1 / 4))


def test_listwise_ignores_absent_items_and_leaves_the_teacher_alone():
    student, teacher = (
        T([[0.0, log(4), 7.0]], requires_grad=True),
        T([[log(3), 0.0, 9.0]], requires_grad=True),
    )
    loss = listwise(student, teacher, present=T([[True, True, False]]))
    loss.backward()
    assert loss.item() == pytest.approx(-0.75 * log(1 / 5) - 0.25 * log(4 / 5))
    assert teacher.grad is None


def test_bpr_and_hinge_are_means_over_the_negatives_that_count():
    inputs = T([[2.0]]), T([[1.5, 0.0, MASKED]]), T([[3.0]])
    assert pairwise(*inputs, "bpr").item() == pytest.approx(3 * (log(1 + e**-0.5) + log(1 + e**-2)) / 2)
    assert pairwise(*inputs, "hinge", margin=1.0).item() == pytest.approx(3 * (0.5 + 0) / 2)


def test_squares_forgive_a_shift_of_the_whole_request():
    loss = centred_squares(T([[11.0, 15.0, 0.0]]), T([[1.0, 3.0, 7.0]]), weights=T([[1.0, 1.0, 0.0]]))
    assert loss.item() == pytest.approx(1**2 + 1**2)
