"""Who holds each role, and how that changes: one process at a time, and whole even after a kill.

MLflow has no transactions. So a change is first written to one tag, then carried out in steps that can be repeated,
and whoever finds that tag finishes the change.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex
from typing import Any, Self

from pydantic import BaseModel, Field

from recfunnel.components.experiment import Experiment
from recfunnel.flows.claims import claim
from recfunnel.flows.gates.decisions import Decision, champions
from recfunnel.flows.locks import Lock
from recfunnel.flows.registry import Registry
from recfunnel.serving.lineup import CHALLENGER, CHAMPION, EXPERIMENT_TAG, NAME

WAITING = "waiting"
_PAUSED_TAG = "paused"
_PENDING_TAG = "pending"


class Trial(Experiment, frozen=True):
    """The stored experiment. One of no versions marks an end, and gives the next one set by hand a fresh salt."""

    salt: str = Field(default_factory=lambda: token_hex(8))
    champion: int = 0
    challenger: int = 0
    enrolment: float = 0.0
    routine: bool = False
    created: float = Field(default_factory=time.time)


class Standing(BaseModel, frozen=True):
    """The aliases, and the tags that go with them. `paused` is the reason for it."""

    champion: int | None = None
    challenger: int | None = None
    waiting: int | None = None
    trial: Trial | None = None
    paused: str | None = None

    @classmethod
    def read(cls, registry: Registry) -> Self:
        aliases, tags = registry.aliases_and_tags()
        trial = Trial.model_validate_json(tags[EXPERIMENT_TAG]) if EXPERIMENT_TAG in tags else None
        roles = {alias: aliases.get(alias) for alias in (CHAMPION, CHALLENGER, WAITING)}
        return cls(**roles, trial=trial, paused=tags.get(_PAUSED_TAG))

    @property
    def running(self) -> Trial | None:
        trial = self.trial
        return trial if trial and (trial.champion, trial.challenger) == (self.champion, self.challenger) else None


class _Change(BaseModel):
    before: Standing
    after: Standing
    decisions: list[Decision]


class Turn:
    """The right to change the standing. `decisions` are those made so far in this turn."""

    def __init__(self, registry: Registry, lock: Lock) -> None:
        self.registry, self.standing, self._lock = registry, Standing.read(registry), lock
        self.decisions: list[Decision] = []

    def commit(self, *decisions: Decision, **changes: Any) -> None:
        # Their times order and name the decisions, so they must rise even if the clock is set back.
        first = max([time.time(), *(each.at + 1e-3 for each in self.registry.decisions()[-1:])])
        stamped = [each.model_copy(update={"at": first + place / 1000}) for place, each in enumerate(decisions)]
        change = _Change(before=self.standing, after=self.standing.model_copy(update=changes), decisions=stamped)
        self._lock.confirm()
        self.registry.client.set_registered_model_tag(NAME, _PENDING_TAG, change.model_dump_json())
        _carry_out(self.registry, change)
        self.standing = change.after
        self.decisions += stamped


@contextmanager
def turn(registry: Registry) -> Iterator[Turn]:
    claim(registry)
    with registry.project.lock("promotion") as lock:
        mend(registry)
        taken = Turn(registry, lock)
        _accept_moves_by_hand(taken)
        yield taken


def mend(registry: Registry) -> None:
    """Finish a change that a kill interrupted, unless a person has since chosen another champion."""
    if _PENDING_TAG not in registry.aliases_and_tags()[1]:
        return
    claim(registry)
    with registry.project.lock("promotion"):
        aliases, tags = registry.aliases_and_tags()
        if _PENDING_TAG in tags:
            change = _Change.model_validate_json(tags[_PENDING_TAG])
            if aliases.get(CHAMPION) in (change.before.champion, change.after.champion):
                _carry_out(registry, change)
            else:
                registry.client.delete_registered_model_tag(NAME, _PENDING_TAG)


def _carry_out(registry: Registry, change: _Change) -> None:
    """In an order in which the service never sees a pair that was not meant to meet."""
    client, before, after = registry.client, change.before, change.after

    def move(alias: str, was: int | None, now: int | None) -> None:
        if now and now != was:
            client.set_registered_model_alias(NAME, alias, str(now))
        elif now != was:
            client.delete_registered_model_alias(NAME, alias)

    if after.challenger is None:
        move(CHALLENGER, before.challenger, None)
    move(CHAMPION, before.champion, after.champion)
    if after.trial and after.trial != before.trial:
        client.set_registered_model_tag(NAME, EXPERIMENT_TAG, after.trial.model_dump_json())
    if after.challenger:
        move(CHALLENGER, before.challenger, after.challenger)
    move(WAITING, before.waiting, after.waiting)
    if after.paused:
        client.set_registered_model_tag(NAME, _PAUSED_TAG, after.paused)
    elif before.paused:
        client.delete_registered_model_tag(NAME, _PAUSED_TAG)
    for decision in change.decisions:
        registry.record(decision)
    client.delete_registered_model_tag(NAME, _PENDING_TAG)


def _accept_moves_by_hand(turn: Turn) -> None:
    """Put on record what a person did to the aliases in MLflow."""
    registry, standing = turn.registry, turn.standing
    champion, challenger, trial = standing.champion, standing.challenger, standing.trial
    reason, decisions = "an alias was moved in MLflow", []
    changes: dict[str, Any] = {}
    if champion and champions(registry.decisions())[-1:] != [champion]:
        decisions.append(Decision(version=champion, decision="promoted", by="hand", reason=reason))
    if standing.waiting and standing.waiting in (champion, challenger):
        changes["waiting"] = None

    displaced = trial.challenger if trial and not standing.running else None
    if displaced and displaced != champion and displaced in {version.number for version in registry.versions()}:
        decisions.append(Decision(version=displaced, decision="inconclusive", by="hand", reason=reason))
    if not standing.running and (lineup := registry.lineup()) and (implied := lineup.experiment):
        # The implied salt keeps the traffic so far. It is new only if the experiment before was closed.
        kept = implied.model_dump(exclude={"salt"} if displaced else None)
        adopted = Trial.model_validate(kept | {"enrolment": registry.project.config.gates.first_enrolment})
        decisions.append(Decision(version=implied.challenger, decision="challenger", by="hand", reason=reason))
        changes["trial"] = adopted
    elif displaced or (challenger and not standing.running):
        changes |= {"challenger": None, "trial": Trial()}
    if decisions or changes:
        turn.commit(*decisions, **changes)
