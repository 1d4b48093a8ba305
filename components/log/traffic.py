"""What the gates and `status` ask of the log. Spans are of the rows' own times, and leave out their end."""

import math
import statistics
from dataclasses import dataclass

import polars as pl
from sqlalchemy import func, select

from recfunnel.components.durations import DAY
from recfunnel.components.experiment import Arm
from recfunnel.components.log.attribution import attribute
from recfunnel.components.log.frames import between, pages, read_events, read_responses
from recfunnel.components.log.store import EventLog
from recfunnel.components.log.tables import events, responses

SILENCE = 20  # A run of responses with no click means lost feedback once it is this many times the usual length.
_FELLOWS = 25


@dataclass(frozen=True)
class Health:
    responses: int
    users: int
    failed: int
    p95_seconds: float


@dataclass(frozen=True)
class Traffic:
    """`users` are the identified ones who got a response. `clicks` need not join one."""

    responses: int
    users: int
    first_response: float | None
    clicks: int


@dataclass(frozen=True)
class Feedback:
    """`unanswered` counts the responses since the newest click."""

    last_click: float | None
    unanswered: int
    warning: str | None


def user_totals(log: EventLog, window: float, start: float, end: float, experiment: str | None) -> pl.DataFrame:
    """`user_id`, `arm`, `clicks` and `impressions` over the responses of one experiment's salt, or over all.

    Events count up to `window` seconds after the end, so a look at the time T ends at T - `window`.
    """
    # The responses around the span are read too, as they may have the better claim to a click.
    around = (start - window, end + window)
    answers = read_responses(log, between(responses, *around), extra=("arm", "experiment"))
    counts = attribute(answers, read_events(log, between(events, *around)), window).counts()
    if experiment is not None:
        counts = counts.filter(experiment=experiment)
    return (
        counts.filter(pl.col("time").is_between(start, end, closed="left"))
        .group_by("user_id", maintain_order=True)
        .agg(pl.col("arm").first(), pl.col("clicks", "impressions").sum())
    )


def health(log: EventLog, experiment: str, start: float = -math.inf, end: float = math.inf) -> dict[Arm, Health]:
    """An arm with no response is absent."""
    names, span = ["arm", "user_id", "failed", "seconds"], between(responses, start, end)
    rows = pl.concat(pages(log, responses, names, span, responses.c.experiment == experiment))
    slow = pl.col("seconds").quantile(0.95)
    figures = rows.group_by("arm").agg(pl.len(), pl.col("user_id").n_unique(), pl.col("failed").sum(), slow)
    return {arm: Health(*others) for arm, *others in figures.iter_rows()}


def traffic(log: EventLog, start: float = -math.inf, end: float = math.inf) -> Traffic:
    answers = select(func.count(), func.count(responses.c.user_id.distinct()), func.min(responses.c.time))
    clicks = select(func.count()).where(events.c.clicked)
    with log.database.reading() as connection:
        return Traffic(
            *connection.execute(answers.where(between(responses, start, end))).one(),
            *connection.execute(clicks.where(between(events, start, end))).one(),
        )


def first_response(log: EventLog, experiment: str) -> float | None:
    """By its own time, which the caller sets. So one that lags the wall far more than its fellows does not count."""
    enrolled = responses.c.experiment == experiment
    earliest = select(responses.c.received, responses.c.time).where(enrolled).order_by(responses.c.time).limit(_FELLOWS)
    with log.database.reading() as connection:
        rows = connection.execute(earliest).all()
    if not rows:
        return None
    usual_lag = statistics.median_low(received - time for received, time in rows)
    return float(next(time for received, time in rows if received - time <= usual_lag + DAY))


def newest_response(log: EventLog) -> float | None:
    with log.database.reading() as connection:
        newest: float | None = connection.scalar(select(func.max(responses.c.time)))
    return newest


def last_received(log: EventLog) -> tuple[float, float] | None:
    """The last response's own time, and the wall-clock time at which it came. They differ in replayed traffic."""
    with log.database.reading() as connection:
        row = connection.execute(
            select(responses.c.time, responses.c.received).order_by(responses.c.id.desc()).limit(1)
        ).first()
    return None if row is None else (row.time, row.received)


def feedback(log: EventLog) -> Feedback:
    """Whether clicks are coming back, judged against the day before the newest one."""
    with log.database.reading() as connection:
        last = connection.scalar(select(events.c.time).where(events.c.clicked).order_by(events.c.time.desc()).limit(1))
        after = -math.inf if last is None else last
        unanswered = connection.execute(select(func.count()).where(responses.c.time > after)).scalar_one()
    limit = 0.0
    if last is not None:
        before = traffic(log, last - DAY, math.nextafter(last, math.inf))
        limit = SILENCE * (1 + before.responses / before.clicks)
    warning = (
        f"No click has reached /events for the last {unanswered:,} response{'s' * (unanswered != 1)}. "
        "Traffic with no feedback trains nothing, and cannot decide an experiment."
    )
    return Feedback(last, unanswered, warning if unanswered > limit else None)
