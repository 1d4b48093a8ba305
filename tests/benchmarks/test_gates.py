"""The benchmark of the live gate in few runs, so with wider limits."""

from benchmarks.gates import CASES, measure


def test_equal_models_rarely_win_or_lose_where_a_z_test_often_would():
    cases = [measure(case, 20, seed) for seed, (name, case) in enumerate(CASES.items()) if name.startswith("A/A")]
    mean = {name: sum(case[name] for case in cases) / len(cases) for name in cases[0]}
    assert max(mean["won"], mean["rolled back"]) <= 0.05
    assert mean["mismatch"] == 0
    assert mean["z-test won"] > 0.25


def test_a_better_model_wins_after_a_week_and_a_worse_one_loses_within_a_day():
    better, worse = measure(CASES["+5%"], 20), measure(CASES["-10%"], 30)
    assert better["won"] >= 0.9
    assert better["looks"] >= 21
    assert worse["rolled back"] == 1
    assert worse["looks"] <= 3


def test_a_slightly_worse_model_is_seldom_promoted():
    assert measure(CASES["-2%"], 30)["promoted"] <= 0.15
