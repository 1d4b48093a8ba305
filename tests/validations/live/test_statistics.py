from dataclasses import replace
from math import log

import numpy as np
import polars as pl
import pytest
import tea_tasting
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.validations.live.statistics import Lift, Totals, mismatch

NO_CAP = 1e9


def arm(seed, users=20_000, lift=0.0):
    rng = np.random.default_rng(seed)
    activity, rates = rng.lognormal(2.5, 0.8, users), rng.beta(2, 18, users)
    shown, earlier = 1 + rng.poisson(activity), rng.poisson(activity)
    counts = rng.binomial(shown, rates * (1 + lift)), shown, rng.binomial(earlier, rates), earlier
    return Totals(*np.array(counts, float))


def without_history(totals):
    return replace(totals, earlier_clicks=0 * totals.clicks, earlier_impressions=0 * totals.clicks)


def test_the_worked_examples():
    assert Lift(0, 1e-4).sequence(alpha=0.05, tau=0.05)[1] == pytest.approx(0.0310154, abs=1e-7)
    assert mismatch(10_000, 9_500) == pytest.approx(4.588013, abs=1e-6)


@pytest.mark.parametrize("cuped", [False, True])
def test_the_estimate_agrees_with_tea_tasting(cuped):
    arms = [each if cuped else without_history(each) for each in (arm(0), arm(1, lift=0.02))]
    table = pl.concat(pl.DataFrame({**vars(each), "variant": number}) for number, each in enumerate(arms))
    covariates = ("earlier_clicks", "earlier_impressions") if cuped else ()
    metric = tea_tasting.RatioOfMeans("clicks", "impressions", *covariates, use_t=False)
    theirs = tea_tasting.Experiment(rate=metric).analyze(table)["rate"]
    their_error = log((1 + theirs.rel_effect_size_ci_upper) / (1 + theirs.rel_effect_size_ci_lower)) / 2 / 1.959964

    ours = Lift.estimate(*arms, NO_CAP)
    assert ours.log_ratio == pytest.approx(log(1 + theirs.rel_effect_size), abs=5e-4 if cuped else 1e-9)
    assert ours.variance**0.5 == pytest.approx(their_error, rel=0.01 if cuped else 1e-5)


def test_earlier_clicks_narrow_the_interval():
    a, b = arm(0), arm(1)
    assert Lift.estimate(a, b, 200).variance < 0.8 * Lift.estimate(without_history(a), without_history(b), 200).variance


def test_a_bot_moves_nothing_under_the_cap():
    a, b, with_bot = arm(0), arm(1), arm(1)
    with_bot.impressions[0] = 1e6
    assert Lift.estimate(a, with_bot, 200).log_ratio == pytest.approx(Lift.estimate(a, b, 200).log_ratio, abs=1e-3)
    assert Lift.estimate(a, with_bot, NO_CAP).log_ratio < -1


@given(st.integers(0, 1000), st.integers(50, 300), st.integers(5, 300))
def test_swapping_the_arms_turns_the_lift_round(seed, users, cap):
    a, b = arm(seed, users), arm(seed + 1, 100)
    one, other = Lift.estimate(a, b, cap), Lift.estimate(b, a, cap)
    assert (one.log_ratio, one.variance) == pytest.approx((-other.log_ratio, other.variance))
