"""What one look at an experiment decides."""

from dataclasses import dataclass
from math import expm1, log, sqrt
from statistics import NormalDist
from typing import Literal

import numpy as np
from pydantic import BaseModel

from recfunnel.components.config.gates import GateSettings
from recfunnel.validations.live.guardrails import uneven_split
from recfunnel.validations.live.statistics import Lift, Totals, mismatch

Ending = Literal["promoted", "rolled_back", "inconclusive"]
Ruling = tuple[Ending | None, str]


@dataclass(frozen=True)
class Evidence:
    """`routine` marks a retrain of the champion's recipe, which need only do no harm.

    `quiet` says that clicks have stopped arriving, and `fault` which guardrail was breached.
    """

    champion: Totals
    challenger: Totals
    days: float
    enrolment: float
    routine: bool = False
    quiet: bool = False
    champion_age_days: float = 0.0
    fault: str | None = None


class Interval(BaseModel, frozen=True):
    """A relative change in click rate: 0.05 is 5% more."""

    lift: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:+.1%} to {self.high:+.1%}"


class Look(BaseModel, frozen=True):
    """Pairs are (champion, challenger). With no `ending`, `reason` is what the experiment waits for."""

    ending: Ending | None
    reason: str
    days: float
    enrolment: float
    users: tuple[int, int]
    clicks: tuple[int, int]
    impressions: tuple[int, int]
    interval: Interval | None

    def figures(self) -> dict[str, float]:
        pairs = {"users": self.users, "clicks": self.clicks, "impressions": self.impressions}
        by_arm = {
            f"{arm}_{name}": float(count)
            for name, pair in pairs.items()
            for arm, count in zip(("champion", "challenger"), pair, strict=True)
        }
        return {"days": self.days, "enrolment": self.enrolment, **dict(self.interval or ()), **by_arm}


def judge(evidence: Evidence, settings: GateSettings) -> Look:
    a, b = evidence.champion, evidence.challenger
    users, clicks = (len(a), len(b)), (int(a.clicks.sum()), int(b.clicks.sum()))
    lift = interval = None
    if min(users) >= settings.min_users and min(clicks) >= settings.min_clicks:
        lift = Lift.estimate(a, b, settings.impression_cap)
        low, high = lift.sequence(settings.alpha, settings.expected_lift)
        interval = Interval(lift=expm1(lift.log_ratio), low=expm1(low), high=expm1(high))

    if fault := evidence.fault or uneven_split(*users, settings) or (None if lift else _collapse(a, b, settings)):
        ruling: Ruling = "rolled_back", fault
    elif evidence.quiet and not _is_over(evidence, settings):
        ruling = None, f"clicks: none has arrived for {settings.quiet_hours:g} hours"
    elif lift and interval:
        ruling = _by_the_clicks(evidence, lift, interval, settings)
    else:
        ruling = _on_too_little(evidence, min(users), min(clicks), settings)

    return Look(
        ending=ruling[0],
        reason=ruling[1],
        days=evidence.days,
        enrolment=1.0 if evidence.days * 24 >= settings.ramp_hours else evidence.enrolment,
        users=users,
        clicks=clicks,
        impressions=(int(a.impressions.sum()), int(b.impressions.sum())),
        interval=interval,
    )


def duration_days(routine: bool, settings: GateSettings) -> float:
    return settings.harm_check_hours / 24 if routine else settings.max_days


def _is_over(evidence: Evidence, settings: GateSettings) -> bool:
    return evidence.days >= duration_days(evidence.routine, settings)


def _by_the_clicks(evidence: Evidence, lift: Lift, interval: Interval, settings: GateSettings) -> Ruling:
    found = f"its click rate is {interval} against the champion's after {evidence.days:.1f} days"
    if interval.high < 0:
        return "rolled_back", f"it is worse live: {found}"
    if evidence.routine:
        if _is_over(evidence, settings):
            return "promoted", f"a routine retrain that did no clear harm: {found}"
        return None, f"the end of its {settings.harm_check_hours:g}-hour harm check"
    if interval.low > 0 and evidence.enrolment == 1 and evidence.days >= settings.min_days:
        return "promoted", f"it is better live: {found}"
    if not _is_over(evidence, settings):
        if interval.low > 0:
            return None, f"day {settings.min_days:g} and full enrolment: it leads so far"
        return None, f"an interval that leaves out zero, or day {settings.max_days:g}"

    at_worst = expm1(lift.log_ratio - NormalDist().inv_cdf(1 - settings.alpha) * sqrt(lift.variance))
    if at_worst > -settings.tolerated_loss and evidence.champion_age_days > settings.stale_days:
        return "promoted", f"it is as good live, and the champion is stale: {found}"
    return "inconclusive", f"time ran out: {found}"


def _on_too_little(evidence: Evidence, users: int, clicks: int, settings: GateSettings) -> Ruling:
    needed = f"{settings.min_users:,} users and {settings.min_clicks:,} clicks in each arm"
    reached = f"{users:,} and {clicks:,}"
    if not _is_over(evidence, settings):
        return None, f"{needed}: so far {reached}"
    if evidence.routine:
        return "promoted", f"a routine retrain that passed the offline gate; its harm check did not reach {needed}"
    return "inconclusive", f"time ran out before {needed}: it reached {reached}"


def _collapse(champion: Totals, challenger: Totals, settings: GateSettings) -> str | None:
    """A challenger that gets next to no clicks would never reach the minimum at which it is judged."""
    a, b = (int(np.count_nonzero(arm.clicks)) for arm in (champion, challenger))
    if b < a / 2 and mismatch(a, b) > log(settings.mismatch_odds):
        return f"it is worse live: {b:,} of its users have clicked, against {a:,} of the champion's"
    return None
