"""What a training leaves behind."""

from dataclasses import dataclass
from typing import Self

from recfunnel.components.evaluation.results import Evaluation
from recfunnel.flows.gates.decisions import Decision
from recfunnel.flows.gates.standing import Standing
from recfunnel.flows.registry import Registry, Version


@dataclass(frozen=True)
class Outcome:
    version: int
    is_new: bool
    """False if the same data and settings had already made this version."""
    champion: int | None
    bento: str | None
    evaluation: Evaluation
    decision: Decision | None
    """The latest about this version. None while it waits."""
    summary: str

    @classmethod
    def of(cls, registry: Registry, version: Version, *, is_new: bool) -> Self:
        version, standing = registry.get(version.number), Standing.read(registry)
        decision = version.decisions[-1] if version.decided and version.number != standing.waiting else None
        summary = _summary(version.number, decision, standing)
        evaluation = registry.evaluation(version)
        return cls(version.number, is_new, standing.champion, version.bento, evaluation, decision, summary)


def _summary(number: int, decision: Decision | None, standing: Standing) -> str:
    if number == standing.waiting:
        obstacle = "automatic promotion is paused" if standing.paused else f"version {standing.challenger} is on trial"
        return f"Version {number} passed its checks, and waits while {obstacle}."
    if decision and (decision.decision == "promoted") == (number == standing.champion):
        said = str(decision)
    else:
        said = f"Version {number} is {'the champion' if number == standing.champion else 'registered'}."
    return said if standing.champion in (None, number) else f"{said} The champion is version {standing.champion}."
