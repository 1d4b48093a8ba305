"""All that a report says: its figures, and what the training run and the gates have on record."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from recfunnel.components.report.figures import Figures

Role = Literal["serving", "on trial", "waiting", "rejected", "rolled back", "not serving"]
Curve = dict[int, float]
"""A value for each epoch or round."""


class Check(BaseModel, frozen=True):
    name: str
    passed: bool
    says: str = ""
    figures: dict[str, float] = {}


class Ruling(BaseModel, frozen=True):
    decision: str
    by: str
    reason: str
    at: datetime


class Data(BaseModel, frozen=True):
    """What validation found in the files. They may have no times."""

    events: int
    clicks: int
    users: int
    items: int
    start: datetime | None
    end: datetime | None
    checks: list[Check]
    notes: list[str]


class Predecessor(BaseModel, frozen=True):
    """The champion that the version had to match, with the figures of its own report."""

    version: int
    figures: Figures | None


class Report(BaseModel, frozen=True):
    """`checks` are the release checks and the offline gate's. `curves` are named `stage/metric`."""

    project: str
    version: int
    role: Role
    verdict: str
    rulings: list[Ruling]
    checks: list[Check]
    predecessor: Predecessor | None
    figures: Figures
    curves: dict[str, Curve]
    data: Data
    as_of: datetime

    @property
    def is_warm(self) -> bool:
        """A warm start makes its passes without validating them."""
        return "recall/validation" not in self.curves

    def check(self, name: str) -> Check | None:
        return next((check for check in self.checks if check.name == name), None)
