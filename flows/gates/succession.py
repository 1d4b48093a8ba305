"""What a new champion, or the end of an experiment, means for the other roles."""

from recfunnel.flows.gates.decisions import Decision
from recfunnel.flows.gates.standing import Trial, Turn
from recfunnel.flows.registry import Registry


def end_experiment(taken: Turn, decision: Decision) -> None:
    if decision.decision == "promoted":
        crown(taken, decision)
    else:
        taken.commit(blocking(taken.registry, decision, taken.standing.champion), challenger=None, trial=Trial())


def crown(taken: Turn, decision: Decision) -> None:
    """A waiting version loses its place if it is older than the winner, or a retrain of the recipe that lost."""
    registry, standing, winner = taken.registry, taken.standing, decision.version
    waiting = standing.waiting if standing.waiting != winner else None
    outdone = None
    if waiting and standing.champion:
        old, new, theirs = (registry.get(number).recipe for number in (standing.champion, winner, waiting))
        outdone = waiting if waiting < winner or theirs == old != new else None
    taken.commit(
        *interrupted(standing.challenger if standing.challenger != winner else None, f"version {winner} was promoted"),
        *dropped(outdone, f"version {winner} was promoted while it waited"),
        decision,
        champion=winner,
        challenger=None,
        waiting=None if outdone else waiting,
        trial=Trial(),
        paused=None,
    )


def blocking(registry: Registry, decision: Decision, champion: int | None) -> Decision:
    """A rollback blocks its recipe, unless the remaining champion has it too."""
    recipe = registry.get(decision.version).recipe
    if decision.decision == "rolled_back" and recipe != registry.get(champion).recipe:
        return decision.model_copy(update={"blocks": recipe})
    return decision


def dropped(waiting: int | None, reason: str) -> list[Decision]:
    return [Decision(version=waiting, decision="rejected", by="queue", reason=reason)] if waiting else []


def interrupted(challenger: int | None, reason: str) -> list[Decision]:
    return [Decision(version=challenger, decision="inconclusive", by="hand", reason=reason)] if challenger else []
