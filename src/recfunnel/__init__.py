"""recfunnel turns a click log into a served three-stage recommender."""

from recfunnel import telemetry
from recfunnel.api.answers import load
from recfunnel.api.data import init, validate
from recfunnel.api.insight import explain, explain_cohort
from recfunnel.api.releases import gate, promote, rollback, status
from recfunnel.api.report import report
from recfunnel.api.running import refresh
from recfunnel.api.simulation import simulate
from recfunnel.api.training import train, tune
from recfunnel.components.errors import UserError
from recfunnel.components.request import Ranking, Request

__all__ = [
    "Ranking",
    "Request",
    "UserError",
    "explain",
    "explain_cohort",
    "gate",
    "init",
    "load",
    "promote",
    "refresh",
    "report",
    "rollback",
    "simulate",
    "status",
    "train",
    "tune",
    "validate",
]

telemetry.switch_off()
