"""What a person may do in spite of the gates."""

from recfunnel.components import manifest
from recfunnel.components.errors import UserError
from recfunnel.flows.gates.decisions import Decision
from recfunnel.flows.gates.standing import Trial, turn
from recfunnel.flows.gates.succession import blocking, crown, end_experiment, interrupted
from recfunnel.flows.registry import Registry


def promote(registry: Registry, number: int) -> list[Decision]:
    """It also resumes automatic promotion."""
    with turn(registry) as taken:
        if number != taken.standing.champion:
            manifest.verify(registry.bundle_folder(registry.get(number)))
            crown(taken, Decision(version=number, decision="promoted", by="hand", reason="by hand"))
        elif taken.standing.paused:
            taken.commit(paused=None)
        return taken.decisions


def roll_back(registry: Registry, *, challenger_only: bool = False) -> list[Decision]:
    """With no earlier champion to restore, it is the challenger that goes."""
    with turn(registry) as taken:
        champion, challenger, target = registry.get(), taken.standing.challenger, registry.rollback_target()
        if challenger and (challenger_only or not target):
            end_experiment(taken, Decision(version=challenger, decision="rolled_back", by="hand", reason="by hand"))
        elif challenger_only:
            raise UserError("There is no challenger to roll back.")
        elif not target:
            raise UserError(f"There is no champion before version {champion.number} to roll back to.")
        else:
            manifest.verify(registry.bundle_folder(registry.get(target)))
            reason = f"by hand; version {target} is champion again"
            decision = Decision(version=champion.number, decision="rolled_back", by="hand", reason=reason)
            taken.commit(
                blocking(registry, decision, target),
                *interrupted(challenger if challenger != target else None, "its champion was rolled back"),
                champion=target,
                challenger=None,
                trial=Trial(),
                paused=f"version {champion.number} was rolled back by hand",
            )
        return taken.decisions
