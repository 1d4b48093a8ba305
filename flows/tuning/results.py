"""What a tuning found."""

from dataclasses import dataclass
from typing import NamedTuple


class Change(NamedTuple):
    was: float
    now: float


@dataclass(frozen=True)
class TunedModel:
    """Validation scores with the current settings and with the best. Higher is better."""

    trials: int
    before: float
    after: float

    @property
    def gain(self) -> float:
        return (self.after - self.before) / abs(self.before) if self.before else 0.0


@dataclass(frozen=True)
class Tuning:
    models: dict[str, TunedModel]
    changes: dict[str, Change]
    """What was written to the config, by dotted key."""
    untuned: list[str]
    """The stages for which there was no time to try other settings."""
    interrupted: bool
