import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.evaluation.validation import best_blend, smoothed_peak


def test_a_lucky_quality_does_not_move_the_peak():
    assert smoothed_peak(np.array([96, 98, 99, 100, 100, 100, 100, 100, 101, 98, 96])) == 5


def test_the_peak_is_not_past_a_cliff():
    """The blends of a large log, whose teacher's scores spread five times as far as recall's."""
    assert smoothed_peak(np.array([698, 713, 733, 747, 763, 785, 809, 837, 873, 898, 802])) == 9


@given(st.lists(st.floats(0, 1), min_size=3, max_size=11))
def test_the_peak_is_never_clearly_worse_than_the_best(qualities):
    assert qualities[smoothed_peak(np.array(qualities))] >= 0.96 * max(qualities)


def blends(means, error):
    """Of 400 users. The ends' gains over the even blend have the standard error `error`."""
    tastes = np.resize([20, -20], 400) * error
    return np.array(means)[:, None] + np.linspace(-1, 1, len(means))[:, None] * tastes


def test_recall_does_not_outweigh_the_teacher_on_noise():
    rising = np.linspace(775, 785, 11)
    assert best_blend(blends(rising, error=7)) == 5
    assert best_blend(blends(rising, error=3)) == 10


def test_the_teacher_needs_no_clear_gain_to_outweigh_recall():
    assert best_blend(blends(np.linspace(785, 775, 11), error=7)) == 0
