"""What was decided about each version, and what follows from the record."""

import time
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, Field

Verdict = Literal["promoted", "challenger", "rejected", "rolled_back", "inconclusive"]
Decider = Literal["release checks", "offline gate", "live gate", "queue", "hand"]


class Decision(BaseModel, frozen=True):
    """`at` is wall-clock time. `blocks` is the recipe that a rollback bars from being tried again."""

    version: int
    decision: Verdict
    by: Decider
    reason: str
    figures: dict[str, float] = {}
    blocks: str | None = None
    at: float = Field(default_factory=time.time)

    def __str__(self) -> str:
        became = {
            "promoted": "is the champion",
            "challenger": "is the challenger",
            "rejected": "was rejected",
            "rolled_back": "was rolled back",
            "inconclusive": "was not promoted",
        }
        return f"Version {self.version} {became[self.decision]}: {self.reason}."


def champions(decisions: Sequence[Decision]) -> list[int]:
    """The versions that were promoted and not rolled back since, the latest last."""
    line: list[int] = []
    for each in decisions:
        if each.decision in ("promoted", "rolled_back") and each.version in line:
            line.remove(each.version)
        if each.decision == "promoted":
            line.append(each.version)
    return line


def blocked_recipes(decisions: Sequence[Decision], recipes: Mapping[int, str | None]) -> dict[str | None, int]:
    """Each with the version that was rolled back. A promotion lifts the block on its recipe."""
    blocked: dict[str | None, int] = {}
    for each in decisions:
        if each.blocks:
            blocked[each.blocks] = each.version
        elif each.decision == "promoted":
            blocked.pop(recipes[each.version], None)
    return blocked
