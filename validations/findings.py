"""What a check found."""

from collections.abc import Sequence

from pydantic import BaseModel


class Finding(BaseModel, frozen=True):
    """`says` is a clause with the figures in it, on a pass too."""

    name: str
    passed: bool
    says: str
    figures: dict[str, float] = {}


def faults(findings: Sequence[Finding]) -> list[str]:
    return [finding.says for finding in findings if not finding.passed]


def figures(findings: Sequence[Finding]) -> dict[str, float]:
    return {f"{finding.name}/{name}": value for finding in findings for name, value in finding.figures.items()}
