"""recfunnel turns a click log into a served three-stage recommender."""

from recfunnel import telemetry
from recfunnel.api.answers import load
from recfunnel.api.data import validate
from recfunnel.api.releases import promote, rollback, status
from recfunnel.api.training import train, tune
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
