"""Losses. Each is a sum over its samples, so that a rare feature's gradient does not depend on the batch size.

`positives` is [requests, positives] and `negatives` is [requests, negatives]; each positive meets all the
negatives of its request. A negative that does not count has the score `MASKED`.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from recfunnel.components.config.models import PairLoss

MASKED = -1e4  # Finite, so that a row with nothing in it gives no NaN.


def sampled_softmax(positives: Tensor, negatives: Tensor, weights: Tensor) -> Tensor:
    """Σ weight · -log(e^p / (e^p + Σ e^n))"""
    log_totals = _LogSumExp.apply(negatives)
    return (weights * F.softplus(log_totals - positives)).sum()


def pairwise(positives: Tensor, negatives: Tensor, weights: Tensor, kind: PairLoss, margin: float = 1.0) -> Tensor:
    """Σ weight · the mean over negatives of -log sigmoid(p - n) for BPR, or of max(0, margin - p + n) for hinge"""
    shortfalls = negatives[:, None] - positives[:, :, None]
    losses = F.softplus(shortfalls) if kind == "bpr" else F.relu(margin + shortfalls)
    counts = (negatives > MASKED / 2).sum(dim=1, keepdim=True).clamp(min=1)
    return (weights * losses.sum(dim=2) / counts).sum()


def binary_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Σ weight · -(y log sigmoid(s) + (1 - y) log sigmoid(-s)), for hard or soft labels y"""
    return F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")


def centred_squares(student: Tensor, teacher: Tensor, weights: Tensor) -> Tensor:
    """Σ weight · (s - t)², after each row's mean difference is taken away"""
    differences = student - teacher.detach()
    means = (differences * weights).sum(dim=1, keepdim=True) / weights.sum(dim=1, keepdim=True).clamp(min=1)
    return (weights * (differences - means).square()).sum()


def listwise(student: Tensor, teacher: Tensor, present: Tensor) -> Tensor:
    """The cross-entropy from the teacher's softmax over each row to the student's."""
    wanted = torch.where(present, teacher.detach(), MASKED).softmax(dim=1) * present
    return -(wanted * torch.where(present, student, MASKED).log_softmax(dim=1)).sum()


class _LogSumExp(torch.autograd.Function):
    """Of each row. It keeps the softmax for the backward pass, where torch's own takes every exponential again."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor) -> Tensor:
        ctx.shares = scores.softmax(dim=1)
        result: Tensor = scores.amax(dim=1, keepdim=True) - ctx.shares.amax(dim=1, keepdim=True).log()
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        slopes: Tensor = ctx.shares * gradients[0]
        return slopes
