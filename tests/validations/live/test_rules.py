import numpy as np
import pytest

from recfunnel.components.config.gates import GateSettings
from recfunnel.components.log.traffic import Health
from recfunnel.validations.live.guardrails import breach
from recfunnel.validations.live.rules import Evidence, judge
from recfunnel.validations.live.statistics import Totals

DEFAULTS = GateSettings()


def arm(rate, users=50_000):
    """Each user saw 10 items, and half of them clicked on none."""
    none = np.zeros(users)
    return Totals(np.resize([0, 20 * rate], users), none + 10, none, none)


@pytest.mark.parametrize(
    ("challenger", "facts", "ending", "why"),
    [
        (arm(0.11), {"days": 7}, "promoted", "better live"),
        (arm(0.11), {"days": 6.9}, None, "it leads so far"),
        (arm(0.11), {"days": 7, "enrolment": 0.2}, None, "full enrolment"),
        (arm(0.11), {"days": 7, "quiet": True}, None, "none has arrived"),
        (arm(0.11), {"days": 14, "quiet": True}, "promoted", "better live"),
        (arm(0.11), {"days": 7, "fault": "it broke"}, "rolled_back", "it broke"),
        (arm(0.11, 47_000), {"days": 7}, "rolled_back", "even split"),
        (arm(0.09), {"days": 0.3}, "rolled_back", "worse live"),
        (arm(0.0), {"days": 0.3}, "rolled_back", "0 of its users have clicked"),
        (arm(0.10), {"days": 13}, None, "leaves out zero"),
        (arm(0.10), {"days": 14, "champion_age_days": 15}, "promoted", "stale"),
        (arm(0.10), {"days": 14, "champion_age_days": 6}, "inconclusive", "time ran out"),
        (arm(0.0985), {"days": 14, "champion_age_days": 15}, "inconclusive", "time ran out"),
        (arm(0.11), {"days": 0.9, "routine": True}, None, "harm check"),
        (arm(0.10), {"days": 1, "routine": True}, "promoted", "no clear harm"),
        (arm(0.09), {"days": 1, "routine": True}, "rolled_back", "worse live"),
    ],
)
def test_the_first_rule_that_matches_decides(challenger, facts, ending, why):
    look = judge(Evidence(arm(0.1), challenger, **{"enrolment": 1.0, **facts}), DEFAULTS)
    assert look.ending == ending
    assert why in look.reason


@pytest.mark.parametrize("users", [0, 1, 999])
@pytest.mark.parametrize(
    ("days", "routine", "ending"), [(13, False, None), (14, False, "inconclusive"), (1, True, "promoted")]
)
def test_below_the_minimums_the_clicks_decide_nothing(users, days, routine, ending):
    look = judge(Evidence(arm(0.1, users), arm(0.2, users), days, 1.0, routine, champion_age_days=20), DEFAULTS)
    assert (look.ending, look.interval) == (ending, None)
    assert "1,000 users" in look.reason


def health(responses=1000, failed=0, ms=10):
    return Health(responses, responses, failed, ms / 1000)


@pytest.mark.parametrize(
    ("champion", "challenger", "breached"),
    [
        (health(), health(failed=50), True),
        (health(5), health(5, failed=5), True),
        (health(5), health(5, failed=1), False),
        (health(), health(failed=10), False),
        (health(failed=300), health(failed=340), False),
        (health(), health(ms=150), True),
        (health(), health(ms=90), False),
        (health(ms=400), health(ms=600), False),
        (health(), health(20, ms=900), False),
        (health(0), health(0), False),
    ],
)
def test_guardrails_blame_the_challenger_only_for_its_own_faults(champion, challenger, breached):
    assert bool(breach(champion, challenger, DEFAULTS)) == breached
