"""How often the live gate decides rightly, on simulated traffic.

    python -m benchmarks.gates [--runs 2000]

Each run is one experiment with the default settings, and each look is a call of the product's `judge`. About 40,000
users with log-normal activity are shown 20 items a visit, and click on 5% of them at rates of their own.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np

from benchmarks.common import print_table
from recfunnel.components.config.gates import GateSettings
from recfunnel.validations.live.rules import Evidence, Look, judge
from recfunnel.validations.live.statistics import Totals

LOOKS, LOOKS_A_DAY = 42, 3
PEOPLE, VISITS_EACH, ACTIVITY_SIGMA = 56_000, 3, 1.2
SHOWN, CLICK_RATE, RATE_SIGMA = 20, 0.05, 0.6
BOT_VISITS = 50  # Between two looks.
SETTINGS = GateSettings()


@dataclass(frozen=True)
class Case:
    """`drift` is how much everyone's click rate grows in all. `late` of the challenger's clicks come a look late."""

    lift: float = 0.0
    ramp: bool = False
    drift: float = 0.0
    bots: int = 0
    late: float = 0.0
    window: bool = True


CASES = {
    "A/A": Case(),
    "A/A, ramp under drift": Case(ramp=True, drift=0.5),
    "A/A, late clicks": Case(late=0.3),
    "A/A, five bots": Case(bots=5),
    "+5%": Case(lift=0.05),
    "-2%": Case(lift=-0.02),
    "-10%": Case(lift=-0.1),
    "-10%, ramp": Case(lift=-0.1, ramp=True),
    "Control: A/A, late clicks, no window": Case(late=0.3, window=False),
}


class Arm:
    """Its people, and the running totals of those who have come, in their order of arrival."""

    def __init__(self, people: int, bots: int, rng: np.random.Generator) -> None:
        self.rng = rng
        activity = VISITS_EACH * rng.lognormal(-(ACTIVITY_SIGMA**2) / 2, ACTIVITY_SIGMA, people)
        self.rates = (CLICK_RATE * rng.lognormal(-(RATE_SIGMA**2) / 2, RATE_SIGMA, people)).clip(max=0.6)
        activity[:bots], self.rates[:bots] = BOT_VISITS * LOOKS, rng.choice([0, 0.6], bots)
        earlier = SHOWN * rng.poisson(activity)
        self.earlier = np.array([rng.binomial(earlier, self.rates), earlier])
        visitors = rng.permutation(np.repeat(np.arange(people), rng.poisson(activity)))
        self.visits = iter(np.split(visitors, np.cumsum(rng.multinomial(len(visitors), [1 / LOOKS] * LOOKS))))
        self.tickets = rng.random(people)
        self.places, self.counts, self.users = np.full(people, -1), np.zeros((4, people)), 0

    def visit(self, enrolment: float, factor: float) -> tuple[np.ndarray, np.ndarray]:
        """Add the impressions up to the next look, and return the places and counts of their clicks."""
        visitors = next(self.visits)
        visitors = visitors[self.tickets[visitors] < enrolment]
        new = np.unique(visitors[self.places[visitors] < 0])
        self.places[new] = np.arange(self.users, self.users + len(new))
        self.counts[2:, self.places[new]] = self.earlier[:, new]
        self.users += len(new)
        np.add.at(self.counts[1], self.places[visitors], float(SHOWN))
        return self.places[visitors], self.rng.binomial(SHOWN, self.rates[visitors] * factor)

    def click(self, places: np.ndarray, clicks: np.ndarray) -> None:
        np.add.at(self.counts[0], places, clicks.astype(float))

    def totals(self) -> Totals:
        return Totals(*self.counts[:, : self.users])


def looks(case: Case, rng: np.random.Generator) -> Iterator[Look]:
    """With late clicks and a `window`, a look leaves out the last period, whose clicks are not all in."""
    people, bots = rng.binomial(PEOPLE, 0.5), rng.binomial(case.bots, 0.5)
    champion, challenger = Arm(people, bots, rng), Arm(PEOPLE - people, case.bots - bots, rng)
    enrolment, lag = SETTINGS.first_enrolment if case.ramp else 1.0, bool(case.late and case.window)
    for period in range(1, LOOKS + 1 - lag):
        factor = 1 + case.drift * period / LOOKS
        champion.click(*champion.visit(enrolment, factor))
        places, clicks = challenger.visit(enrolment, factor * (1 + case.lift))
        missing = rng.binomial(clicks, case.late) if case.late and not case.window else np.zeros_like(clicks)
        challenger.click(places, clicks - missing)
        days = (period + lag) / LOOKS_A_DAY
        look = judge(
            Evidence(champion.totals(), challenger.totals(), days, enrolment, champion_age_days=days), SETTINGS
        )
        yield look
        challenger.click(places, missing)
        enrolment = look.enrolment


def measure(case: Case, runs: int, seed: int = 0) -> dict[str, float]:
    """Shares of the runs. "won" leaves out an equal challenger's promotion over a stale champion."""
    outcomes = []
    for run in range(runs):
        z_test = 0
        for look in looks(case, np.random.default_rng([seed, run])):
            z_test = z_test or _z_test_by_impression(look)
            if look.ending:
                break
        promoted = look.ending == "promoted"
        outcomes.append(
            {
                "won": promoted and look.interval.low > 0,
                "promoted": promoted,
                "rolled back": look.ending == "rolled_back",
                "mismatch": "even split" in look.reason,
                "z-test won": z_test > 0,
                "looks": look.days * LOOKS_A_DAY,
                "users": sum(look.users),
            }
        )
    columns = {name: [outcome[name] for outcome in outcomes] for name in outcomes[0]}
    return {name: float((np.median if name in ("looks", "users") else np.mean)(each)) for name, each in columns.items()}


def _z_test_by_impression(look: Look) -> int:
    """The control: 1 or -1 where the usual two-sided 5% test would declare a winner."""
    (clicks_a, clicks_b), (shown_a, shown_b) = look.clicks, look.impressions
    rate = (clicks_a + clicks_b) / (shown_a + shown_b)
    z = (clicks_b / shown_b - clicks_a / shown_a) / sqrt(rate * (1 - rate) * (1 / shown_a + 1 / shown_b))
    return int(np.sign(z)) if abs(z) > 1.96 else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=2000)
    runs, rows = parser.parse_args().runs, []
    for seed, (name, case) in enumerate(CASES.items()):
        figures = measure(case, runs, seed)
        medians = {f"median {each}": f"{figures.pop(each):,.0f}" for each in ("looks", "users")}
        rows.append({"": name} | {each: f"{share:.2%}" for each, share in figures.items()} | medians)
    print_table(rows)


if __name__ == "__main__":
    main()
