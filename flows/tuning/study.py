"""One model's search: what to try next, and the best so far."""

import math
from collections.abc import Mapping

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution

from recfunnel.components.config import Config
from recfunnel.flows.tuning.results import TunedModel
from recfunnel.flows.tuning.settings import Settings, value_of
from recfunnel.flows.tuning.space import Dial

FAILED = -math.inf
"""The score of a trial that diverged. Optuna would ignore a failed trial, and might try its like again."""

_RANDOM_TRIALS = 5  # Optuna's 10 would take most of a short search.


class ModelStudy:
    """Starts from trial 0: the settings in `config`, which scored `score`."""

    def __init__(self, dials: Mapping[str, Dial], config: Config, score: float) -> None:
        self._dials = dials
        self._shifts: dict[str, BaseDistribution] = dict.fromkeys(dials, FloatDistribution(-1, 1))
        self.current: Settings = {key: value_of(config, key) for key in dials}
        self._scores = [score]
        # No seed, so that a second search tries other settings.
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        unmoved = dict.fromkeys(dials, 0.0)
        self._study.add_trial(optuna.create_trial(params=unmoved, distributions=self._shifts, value=score))

    def ask(self) -> Settings:
        self._trial = self._study.ask(self._shifts)
        return {key: dial(self.current[key], self._trial.params[key]) for key, dial in self._dials.items()}

    def tell(self, score: float) -> bool:
        """Record the score of the settings last asked for. True if they are the best so far."""
        self._study.tell(self._trial, score)
        self._scores.append(score)
        return score > max(self._scores[:-1])

    def result(self) -> TunedModel:
        return TunedModel(len(self._scores), before=self._scores[0], after=max(self._scores))
