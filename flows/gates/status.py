"""What is live, why, and what needs a person."""

from collections.abc import Iterator
from typing import Self

from pydantic import BaseModel

from recfunnel.components.config.recipe import recipe_of
from recfunnel.components.log import traffic
from recfunnel.components.log.store import EventLog, LogUnavailable
from recfunnel.flows.gates import baseline, live, promotion
from recfunnel.flows.gates.decisions import Decision
from recfunnel.flows.gates.standing import Standing, mend
from recfunnel.flows.registry import Registry
from recfunnel.validations.live.rules import Look


class ExperimentStatus(BaseModel):
    """`look` is the latest one, as of the time `looked_at`."""

    champion: int
    challenger: int
    routine: bool
    enrolment: float
    waiting_for: str
    looked_at: float | None
    look: Look | None


class Status(BaseModel):
    """`live_events` is None while the log cannot be read. `paused` is why automatic promotion is."""

    champion: int | None
    challenger: int | None
    waiting: int | None
    bento: str | None
    live_events: int | None
    paused: str | None
    experiment: ExperimentStatus | None
    notes: list[str]
    versions: list[int]
    decisions: list[Decision]

    @classmethod
    def of(cls, registry: Registry) -> Self:
        mend(registry)
        standing, experiment = Standing.read(registry), _experiment(registry)
        try:
            with EventLog(registry.project.log_url) as log:
                live_events, of_the_log = log.event_count(), traffic.feedback(log).warning
        except LogUnavailable as error:
            live_events, of_the_log = None, str(error)
        return cls(
            champion=standing.champion,
            challenger=experiment.challenger if experiment else None,
            waiting=standing.waiting,
            bento=registry.get(standing.champion).bento if standing.champion else None,
            live_events=live_events,
            paused=standing.paused,
            experiment=experiment,
            notes=list(filter(None, [of_the_log, baseline.stalled_export(registry), *_notes(registry, standing)])),
            versions=[version.number for version in registry.versions()],
            decisions=registry.decisions(),
        )


def _experiment(registry: Registry) -> ExperimentStatus | None:
    """As the service sees it, so one that was set by hand shows before a look has adopted it."""
    if not ((lineup := registry.lineup()) and (experiment := lineup.experiment)):
        return None
    trial, latest = Standing.read(registry).running, live.latest_look(registry, experiment.challenger, experiment.salt)
    return ExperimentStatus(
        champion=experiment.champion,
        challenger=experiment.challenger,
        routine=bool(trial and trial.routine),
        enrolment=experiment.enrolment,
        waiting_for=latest.look.reason if latest else "its first look, by the schedule or `recfunnel gate`",
        looked_at=latest.at if latest else None,
        look=latest.look if latest else None,
    )


def _notes(registry: Registry, standing: Standing) -> Iterator[str]:
    if standing.paused:
        resume = f"`recfunnel promote {standing.champion}` resumes it"
        yield f"Automatic promotion is paused, as {standing.paused}. {resume}."
    if not standing.challenger and promotion.has_had_its_chance(registry, recipe_of(registry.project.config)):
        yield "The config's model settings are not the champion's, so scheduled retrains go on with the champion's."
