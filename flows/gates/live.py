"""Reads a running experiment from the event log, and keeps each look in MLflow."""

import math
import time

import polars as pl
from mlflow.entities import Metric
from pydantic import BaseModel
from sqlalchemy import select

from recfunnel.components.config import Config
from recfunnel.components.config.gates import GateSettings
from recfunnel.components.durations import DAY, HOUR
from recfunnel.components.errors import Outage, UserError
from recfunnel.components.experiment import Arm
from recfunnel.components.log import traffic
from recfunnel.components.log.store import EventLog
from recfunnel.components.log.tables import responses
from recfunnel.flows.gates.standing import Trial
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from recfunnel.serving.lineup import LOOK_TAG
from recfunnel.validations.live import guardrails, rules
from recfunnel.validations.live.statistics import Totals

_RECENT_SECONDS = 15 * 60
_ARMS: tuple[Arm, Arm] = ("champion", "challenger")
_IDLE = traffic.Health(0, 0, 0, 0)


class LatestLook(BaseModel):
    salt: str
    at: float
    look: rules.Look


def look(registry: Registry, trial: Trial, at: float | None, guardrails_only: bool) -> rules.Look | None:
    """None if only the guardrails were asked for, and they hold."""
    config = registry.project.config
    with EventLog(registry.project.log_url) as log:
        at = now(log) if at is None else at
        fault = _fault(log, trial.salt, at, config.gates)
        if guardrails_only and not fault:
            return None
        first = traffic.first_response(log, trial.salt)
        start = min(trial.created if first is None else first, at)
        evidence = rules.Evidence(
            *_totals(log, trial.salt, start, at, config),
            days=(at - start) / DAY,
            enrolment=trial.enrolment,
            routine=trial.routine,
            quiet=first is not None and not traffic.traffic(log, at - config.gates.quiet_hours * HOUR, at).clicks,
            champion_age_days=_age_in_days(registry, trial.champion, at),
            fault=fault,
        )
    seen = rules.judge(evidence, config.gates)
    _keep(registry, trial, LatestLook(salt=trial.salt, at=at, look=seen))
    return seen


def latest_look(registry: Registry, challenger: int, salt: str) -> LatestLook | None:
    stored = registry.get(challenger).tags.get(LOOK_TAG)
    latest = LatestLook.model_validate_json(stored) if stored else None
    return latest if latest and latest.salt == salt else None


def shortage(project: Project, routine: bool, at: float | None) -> str | None:
    """Why recent traffic could not fill an experiment in time, if it could not."""
    settings = project.config.gates
    if not (days := rules.duration_days(routine, settings)):
        return "the harm check is switched off"
    with EventLog(project.log_url) as log:
        at = now(log) if at is None else at
        recent = traffic.traffic(log, at - days * DAY, at)
        is_new = not traffic.traffic(log, at - 2 * days * DAY, at - days * DAY).responses
    if recent.first_response is None:
        return "there is no live traffic to test it on"
    # A service that has only just started is given credit for the days to come, at no more than a day's pace.
    pace = max(days / max((at - recent.first_response) / DAY, 1), 1) if is_new else 1
    users, clicks = recent.users * pace / 2, recent.clicks * pace / 2
    if users >= settings.min_users and clicks >= settings.min_clicks:
        return None
    return (
        f"live traffic is too light to test it: each arm would get about {users:,.0f} users and {clicks:,.0f} clicks "
        f"in {days * 24:g} hours, and needs {settings.min_users:,} and {settings.min_clicks:,}"
    )


def served_users(project: Project, since: float) -> list[str]:
    asked = select(responses.c.user_id).distinct().where(responses.c.time >= since, responses.c.user_id.is_not(None))
    with EventLog(project.log_url) as log, log.database.reading() as connection:
        return list(connection.scalars(asked))


def now(log: EventLog) -> float:
    """The wall clock, set back by as much as the traffic's own times lag it, as simulated traffic's do."""
    wall, last, newest = time.time(), traffic.last_received(log), traffic.newest_response(log)
    return min(wall, newest + wall - last[1]) if last and newest is not None else wall


def _age_in_days(registry: Registry, version: int, at: float) -> float:
    """One that is pruned or damaged counts as stale, and must not stop the experiment that would replace it."""
    try:
        return (at - registry.evaluation(registry.get(version)).end) / DAY
    except Outage:
        raise
    except UserError:
        return math.inf


def _fault(log: EventLog, salt: str, at: float, settings: GateSettings) -> str | None:
    """Over the last minutes too, where a new fault is not diluted by days of health."""
    whole, recent = (
        [arms.get(arm, _IDLE) for arm in _ARMS]
        for arms in (traffic.health(log, salt, end=at), traffic.health(log, salt, at - _RECENT_SECONDS, at))
    )
    return (
        guardrails.breach(recent[0], recent[1], settings)
        or guardrails.breach(whole[0], whole[1], settings)
        or guardrails.uneven_split(whole[0].users, whole[1].users, settings)
    )


def _totals(log: EventLog, salt: str, start: float, at: float, config: Config) -> tuple[Totals, Totals]:
    """Only exposures older than the attribution window count, so that one arm's slower clicks are not a loss."""
    window = config.log.attribution_minutes * 60
    during = traffic.user_totals(log, window, start, at - window, salt)
    # These end a window early as well, as a covariate must hold no click that the experiment could have caused.
    before = traffic.user_totals(log, window, start - config.gates.covariate_days * DAY, start - window, None)
    users = during.join(before, on="user_id", how="left", suffix="_before")
    counts = pl.col("clicks", "impressions", "clicks_before", "impressions_before").fill_null(0).cast(pl.Float64)
    champion, challenger = (Totals(*users.filter(arm=arm).select(counts).to_numpy().T) for arm in _ARMS)
    return champion, challenger


def _keep(registry: Registry, trial: Trial, latest: LatestLook) -> None:
    """As metrics of the challenger's run, whose step is the minute of the experiment."""
    challenger, step = registry.get(trial.challenger), round(latest.look.days * 24 * 60)
    figures = {**latest.look.figures(), "champion": trial.champion}
    metrics = [Metric(f"live/{name}", value, int(latest.at * 1000), step) for name, value in figures.items()]
    registry.client.log_batch(challenger.run_id, metrics)
    registry.tag(challenger, LOOK_TAG, latest.model_dump_json())
