import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.evaluation.validation import smoothed_peak


def test_a_lucky_quality_does_not_move_the_peak():
    assert smoothed_peak(np.array([96, 98, 99, 100, 100, 100, 100, 100, 101, 98, 96])) == 5


def test_the_peak_is_not_past_a_cliff():
    """The blends of a large log, whose teacher's scores spread five times as far as recall's."""
    assert smoothed_peak(np.array([698, 713, 733, 747, 763, 785, 809, 837, 873, 898, 802])) == 9


@given(st.lists(st.floats(0, 1), min_size=3, max_size=11))
def test_the_peak_is_never_clearly_worse_than_the_best(qualities):
    assert qualities[smoothed_peak(np.array(qualities))] >= 0.96 * max(qualities)
