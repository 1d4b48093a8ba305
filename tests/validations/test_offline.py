import numpy as np
import pytest

from recfunnel.components.config.gates import GateSettings
from recfunnel.components.evaluation.results import Evaluation, UserScores
from recfunnel.validations.offline import Change, Rival, judge

DAY = 86_400


def evaluation(funnel=0.3, popularity=0.2, chance=0.05, users=2000, auc=0.7, clicks=1000, kept=1.0, end=10):
    """Each model has a hit for that share of the users. The slice is the last day."""
    rng = np.random.default_rng([round(funnel * 1000), users])
    hits = {name: rng.random(users) < share for name, share in {"funnel": funnel, "popularity": popularity}.items()}
    scores = UserScores(users=range(users), chance=[chance] * users, **{k: (1.0 * v).tolist() for k, v in hits.items()})
    return Evaluation(
        **{"users": users, "lists": {}, "slates": {"ranker": {"auc": auc}}, "kept": {"pre-rank": kept}},
        **{"share": 0.1, "cut": (end - 1) * DAY, "end": end * DAY, "outcomes": (clicks, 9 * clicks), "by_user": scores},
    )


def failed(candidate, rival=None):
    return [finding.name for finding in judge(candidate, rival, GateSettings()) if not finding.passed]


@pytest.mark.parametrize(
    ("candidate", "faults"),
    [
        (evaluation(), []),
        (evaluation(funnel=0.15), []),
        (evaluation(funnel=0.07, chance=0.01), ["popularity"]),
        (evaluation(funnel=0.2, chance=0.2), ["chance"]),
        (evaluation(funnel=0.2, chance=0.2, users=100), []),
        (evaluation(funnel=0, popularity=0, chance=1e-5), []),
        (evaluation(funnel=0, users=10), []),
        (evaluation(auc=0.505), ["labels"]),
        (evaluation(auc=0.505, clicks=50), []),
        (evaluation(kept=0.2), ["prerank"]),
    ],
)
def test_a_first_version_fails_only_if_it_is_plainly_broken(candidate, faults):
    assert failed(candidate) == faults


def test_a_small_slice_can_tell_scrambled_labels_once_a_champion_has_shown_what_is_possible():
    scrambled = evaluation(auc=0.505, clicks=100)
    assert failed(scrambled, Rival(evaluation(), evaluation(auc=0.7, clicks=100))) == ["labels"]
    assert failed(scrambled, Rival(evaluation(), evaluation(auc=0.55, clicks=100))) == []


def test_popularity_must_be_matched_once_a_champion_has():
    assert failed(evaluation(funnel=0.15), Rival(evaluation())) == ["popularity"]
    assert failed(evaluation(funnel=0.15), Rival(evaluation(funnel=0.14))) == []


@pytest.mark.parametrize(("funnel", "faults"), [(0.22, ["champion"]), (0.29, []), (0.4, [])])
def test_with_no_newer_events_the_stored_results_decide(funnel, faults):
    assert failed(evaluation(funnel), Rival(evaluation(), evaluation())) == faults


def test_a_loss_on_newer_events_is_excused_only_by_a_head_start_or_a_stale_champion():
    loss = Change(1000, -0.2, -0.3, -0.1, "ndcg@20")

    def rival(end, same_recipe=False):
        return Rival(evaluation(end=end), evaluation(), loss, same_recipe)

    assert failed(evaluation(), rival(end=9)) == ["champion"]
    assert failed(evaluation(), rival(end=9.5)) == []
    assert failed(evaluation(funnel=0.25), rival(end=9.5)) == ["champion"]
    assert failed(evaluation(), rival(end=2)) == ["champion"]
    assert failed(evaluation(), rival(end=2, same_recipe=True)) == []


def test_equal_models_are_seldom_called_clearly_worse():
    pairs = np.random.default_rng(0).random((200, 2, 200)) < 0.05
    assert sum(Change.between(1.0 * a, 1.0 * b).is_clearly_worse(0.05) for a, b in pairs) <= 4
