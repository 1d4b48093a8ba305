from math import log, log2

import numpy as np
import pytest

from recfunnel.components.evaluation.metrics import auc, log_loss, ndcg_at, recall_at

HITS, WANTED = np.array([[False, True, True], [True, False, False]]), np.array([4, 1])


def test_recall():
    assert recall_at(HITS, WANTED, k=2) == (1 / 4 + 1) / 2


def test_ndcg_also_when_lists_are_shorter_than_k():
    assert ndcg_at(HITS, WANTED, k=2) == pytest.approx((1 / log2(3) / (1 + 1 / log2(3)) + 1) / 2)
    ideal = 1 + 1 / log2(3) + 1 / 2 + 1 / log2(5)
    assert ndcg_at(HITS, WANTED, k=20) == pytest.approx(((1 / log2(3) + 1 / 2) / ideal + 1) / 2)


def test_auc_counts_a_tie_as_a_half_and_leaves_out_groups_of_one_label():
    scores, clicked = np.array([0.9, 0.1, 0.5, 0.5, 0.0]), np.array([True, False, True, False, True])
    assert auc(scores, clicked) == pytest.approx(3.5 / 6)
    assert auc(scores, clicked, groups=np.array([0, 0, 1, 1, 2])) == pytest.approx((1 + 0.5) / 2)
    assert auc(scores, clicked, groups=np.arange(5)) is None


def test_log_loss():
    assert log_loss(np.log([3, 3]), np.array([True, False])) == pytest.approx(-(log(3 / 4) + log(1 / 4)) / 2)
