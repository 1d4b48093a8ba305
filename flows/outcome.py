"""What a training leaves behind."""

from dataclasses import dataclass
from typing import Self

from recfunnel.components.evaluation.results import Evaluation
from recfunnel.flows.registry import Registry, Version


@dataclass(frozen=True)
class Outcome:
    version: int
    is_new: bool
    """False if the same data and settings had already made this version."""
    champion: int
    bento: str | None
    evaluation: Evaluation

    @classmethod
    def of(cls, registry: Registry, version: Version, *, is_new: bool) -> Self:
        stored = registry.bundle_folder(version) / "evaluation.json"
        evaluation = Evaluation.model_validate_json(stored.read_text())
        bento = registry.get(version.number).bento
        return cls(version.number, is_new, registry.get().number, bento, evaluation)
