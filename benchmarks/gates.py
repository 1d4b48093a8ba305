"""How often the live gate decides rightly, on simulated traffic.

    python -m benchmarks.gates [--runs 2000]

Each run is one experiment with the default settings, and each look is a call of the product's `judge`. A run draws
58,000 people from the case's population, of whom about 40,000 come. Their activity is log-normal. They are shown 20
items a visit, and click on 5% of them at rates of their own.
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
POPULATION, PEOPLE = 200_000, 58_000
VISITS_EACH, ACTIVITY_SIGMA = 3, 1.2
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

    def enrolment(self, periods):
        ramping = self.ramp & (periods < SETTINGS.ramp_hours * LOOKS_A_DAY / 24)
        return np.where(ramping, SETTINGS.first_enrolment, 1.0)[()]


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


class Population:
    """What each person has done by each look, in either arm. They are in order of their first visit."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        activity = VISITS_EACH * rng.lognormal(-(ACTIVITY_SIGMA**2) / 2, ACTIVITY_SIGMA, POPULATION)
        rates = (CLICK_RATE * rng.lognormal(-(RATE_SIGMA**2) / 2, RATE_SIGMA, POPULATION)).clip(max=0.6)
        bots = round(case.bots * POPULATION / PEOPLE)
        activity[:bots], rates[:bots] = BOT_VISITS * LOOKS, np.resize([0, 0.6], bots)
        earlier = SHOWN * rng.poisson(activity)

        people = np.repeat(np.arange(POPULATION), rng.poisson(activity))
        periods = rng.integers(LOOKS, size=len(people))
        enrolled = (rng.random(POPULATION) < case.enrolment(0))[people] | (case.enrolment(periods) == 1)
        people, periods = people[enrolled], periods[enrolled]
        first = np.full(POPULATION, LOOKS)
        np.minimum.at(first, people, periods)
        order = np.argsort(first, kind="stable")

        def running(counts: np.ndarray) -> np.ndarray:
            table = np.zeros((LOOKS, POPULATION), np.uint16)
            np.add.at(table, (periods, np.argsort(order)[people]), counts.astype(np.uint16))
            return table.cumsum(axis=0, dtype=np.uint16)

        # The worse arm gets a share of the better one's clicks, so that the population's lift is the case's.
        best = max(1, 1 + case.lift)
        clicks = rng.binomial(SHOWN, rates[people] * best * (1 + case.drift * periods / LOOKS))
        champion, challenger = (rng.binomial(clicks, factor / best) for factor in (1, 1 + case.lift))
        self.clicks = [running(champion), running(challenger)]
        if not case.window:
            self.clicks[1] -= np.diff(running(rng.binomial(challenger, case.late)), axis=0, prepend=np.uint16(0))
        self.visits, self.first = running(np.ones(len(people))), first[order]
        self.earlier = np.array([rng.binomial(earlier, rates), earlier], float)[:, order]

    def arm(self, number: int, size: int, rng: np.random.Generator) -> Iterator[Totals]:
        """The totals, look by look, of people drawn at random."""
        people = np.sort(rng.integers(POPULATION, size=size))
        earlier, arrived = self.earlier.take(people, axis=1), self.first[people].searchsorted(range(LOOKS), "right")
        for clicks, visits, count in zip(self.clicks[number], self.visits, arrived, strict=True):
            users = people[:count]
            yield Totals(clicks.take(users).astype(float), visits.take(users) * float(SHOWN), *earlier[:, :count])


def looks(case: Case, population: Population, rng: np.random.Generator) -> Iterator[Look]:
    """With late clicks, the attribution window leaves out the last period, whose clicks are not all in."""
    size, lag = rng.binomial(PEOPLE, 0.5), bool(case.late and case.window)
    arms = zip(population.arm(0, size, rng), population.arm(1, PEOPLE - size, rng), strict=True)
    for period, (champion, challenger) in enumerate(arms):
        days = (period + 1 + lag) / LOOKS_A_DAY
        yield judge(Evidence(champion, challenger, days, case.enrolment(period), champion_age_days=days), SETTINGS)


def measure(case: Case, runs: int, seed: int = 0) -> dict[str, float]:
    """Shares of the runs. "won" leaves out an equal challenger's promotion over a stale champion."""
    rng = np.random.default_rng(seed)
    population, outcomes = Population(case, rng), []
    for _ in range(runs):
        z_test = 0
        for look in looks(case, population, rng):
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
