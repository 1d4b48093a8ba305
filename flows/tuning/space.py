"""What is tuned, and how far each setting may move.

The search picks a shift between -1 and 1 for each setting, and a dial turns that into a value near the
current one. So the space suits whichever method the config names, and always holds the current settings.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from recfunnel.components import steps

Dial = Callable[[float, float], float]
"""From the current value and a shift to the new value."""

_FEWEST_TRIALS = 3
_LEAST_DECAY = 0.02  # Lets the search reach a decay of zero, and leave it.


def _rate(current: float, shift: float) -> float:
    return float(f"{current * 4**shift:.2g}")


def _decay(current: float, shift: float) -> float:
    return max(round(_rate(current + _LEAST_DECAY, shift) - _LEAST_DECAY, 3), 0.0)


def _dropout(current: float, shift: float) -> float:
    return min(max(round(current + shift / 4, 2), 0.0), 0.9)


def _count(factor: float, most: int) -> Dial:
    """Multiples of 8, up to `factor` times smaller or larger."""
    return lambda current, shift: min(max(8 * round(current * factor**shift / 8), 8), most)


def _learning(section: str) -> dict[str, Dial]:
    return {
        f"{section}.embedding_rate": _rate,
        f"{section}.embedding_decay": _decay,
        f"{section}.learning_rate": _rate,
    }


@dataclass(frozen=True)
class Stage:
    """A step of training, and the dials of each model in it, by the name under which the model reports.

    Later stages build on the best trial of the first model trained. `time_share` is of the time left.
    """

    step: Callable[[steps.Job], None]
    models: Mapping[str, Mapping[str, Dial]]
    time_share: float

    @property
    def name(self) -> str:
        return next(iter(self.models))

    def time_given(self, seconds_left: float, trial_seconds: float) -> float:
        """Its share or, if that holds hardly a trial, all: the rest would be too little for the slower stages."""
        share = seconds_left * self.time_share
        return share if share >= _FEWEST_TRIALS * trial_seconds else seconds_left


_WIDTH = _count(factor=2, most=512)
_NEGATIVES = _count(factor=4, most=16384)

STAGES = (
    Stage(
        steps.train_recall,
        {"recall": _learning("recall") | {"recall.width": _WIDTH, "sampling.negatives": _NEGATIVES}},
        time_share=1 / 3,
    ),
    Stage(
        steps.train_teacher,
        {
            "teacher": _learning("teacher") | {"teacher.width": _WIDTH, "teacher.dropout": _dropout},
            "clicks": _learning("clicks"),
        },
        time_share=1,
    ),
)
