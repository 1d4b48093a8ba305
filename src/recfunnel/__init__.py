"""recfunnel turns a click log into a served three-stage recommender."""

from recfunnel import telemetry
from recfunnel.api import load, promote, rollback, status, train, tune, validate
from recfunnel.components.errors import UserError
from recfunnel.components.request import Ranking, Request

__all__ = [
    "Ranking",
    "Request",
    "UserError",
    "load",
    "promote",
    "rollback",
    "status",
    "train",
    "tune",
    "validate",
]

telemetry.switch_off()
