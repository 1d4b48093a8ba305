"""A version's road: checks, the queue, a live experiment where traffic allows one, and the champion's alias."""

from collections.abc import Callable

from recfunnel.components.config import Config
from recfunnel.components.config.recipe import recipe_of, with_recipe
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.errors import Outage, UserError
from recfunnel.flows import inputs
from recfunnel.flows.gates import gate, live
from recfunnel.flows.gates.decisions import Decider, Decision, Verdict, blocked_recipes
from recfunnel.flows.gates.standing import Trial, Turn, turn
from recfunnel.flows.gates.succession import crown, dropped, end_experiment
from recfunnel.flows.registry import Registry, Version
from recfunnel.serving.lineup import CHAMPION
from recfunnel.validations import findings
from recfunnel.validations.findings import Finding


def admit(registry: Registry, version: Version, at: float | None = None) -> list[Decision]:
    """Reject, promote, start an experiment or queue. Doing it again changes nothing, unless a limit has changed."""
    with turn(registry) as taken:
        version, standing = registry.get(version.number), taken.standing
        never_passed = all(each.decision == "rejected" and each.by != "queue" for each in version.decisions)
        if never_passed and version.number != standing.waiting:
            if not (rejection := _rejection(registry, version)):
                _enqueue(taken, version)
            elif rejection.reason not in [each.reason for each in version.decisions[-1:]]:
                taken.commit(rejection)
        _advance(taken, at)
        return taken.decisions


def look(registry: Registry, at: float | None = None, *, guardrails_only: bool = False) -> list[Decision]:
    """One look at the running experiment. If that leaves the road free, the waiting version takes it."""
    with turn(registry) as taken:
        if trial := taken.standing.running:
            seen = live.look(registry, trial, at, guardrails_only)
            if seen and seen.ending:
                decision = Decision(
                    version=trial.challenger,
                    decision=seen.ending,
                    by="live gate",
                    reason=seen.reason,
                    figures=seen.figures(),
                )
                end_experiment(taken, decision)
            elif seen and seen.enrolment != trial.enrolment:
                taken.commit(trial=trial.model_copy(update={"enrolment": seen.enrolment}))
        _advance(taken, at)
        return taken.decisions


def scheduled_config(registry: Registry) -> Config:
    """The project's config until its recipe has had its chance, and from then on with the champion's recipe."""
    config = registry.project.config
    if has_had_its_chance(registry, recipe_of(config)):
        try:
            routine = with_recipe(config, registry.config(registry.get()))
            load_dataset(inputs.on_disk(registry.project, routine), registry.project.root)
            return routine
        except Outage:
            raise
        except UserError:  # The export may have lost one of the champion's columns.
            pass
    return config


def has_had_its_chance(registry: Registry, recipe: str | None) -> bool:
    """Whether the recipe has been before the gates, and is not the champion's."""
    champion = registry.aliased(CHAMPION)
    history = [each for version in registry.versions() if version.recipe == recipe for each in version.decisions]
    return champion is not None and champion.recipe != recipe and any(each.by != "queue" for each in history)


def _enqueue(taken: Turn, version: Version) -> None:
    """The newest waits, but a routine retrain comes every day, and so yields to a changed recipe."""
    registry, waiting = taken.registry, taken.standing.waiting
    if waiting and taken.standing.champion and version.recipe == registry.get().recipe != registry.get(waiting).recipe:
        taken.commit(*dropped(version.number, f"version {waiting}, with other settings, is waiting for its turn"))
    else:
        taken.commit(*dropped(waiting, f"version {version.number} took its place"), waiting=version.number)


def _advance(taken: Turn, at: float | None) -> None:
    registry, standing = taken.registry, taken.standing
    if not standing.waiting or standing.running or (standing.paused and standing.champion):
        return
    version = registry.get(standing.waiting)
    if rejection := _rejection(registry, version):  # The champion may have changed while it waited.
        taken.commit(rejection, waiting=None)
        return

    found = gate.check_offline(registry, version)

    def passed(decision: Verdict, reason: str) -> Decision:
        figures = findings.figures([*gate.check_release(registry, version), *found])
        return Decision(version=version.number, decision=decision, by="offline gate", reason=reason, figures=figures)

    if not standing.champion:
        crown(taken, passed("promoted", "it passed its checks, and there was no champion"))
        return
    settings, routine = registry.project.config.gates, version.recipe == registry.get().recipe
    offline = f"offline, {found[-1].says}"
    if shortage := live.shortage(registry.project, routine, at):
        crown(taken, passed("promoted", f"{offline}. That decides, as {shortage}"))
        return
    road = f"a {settings.harm_check_hours:g}-hour harm check" if routine else "a live experiment"
    enrolment = 1.0 if routine else settings.first_enrolment
    taken.commit(
        passed("challenger", f"{offline}, so it meets version {standing.champion} in {road}"),
        challenger=version.number,
        waiting=None,
        trial=Trial(champion=standing.champion, challenger=version.number, enrolment=enrolment, routine=routine),
    )


def _rejection(registry: Registry, version: Version) -> Decision | None:
    def rejected(by: Decider, reason: str, figures: dict[str, float]) -> Decision:
        return Decision(version=version.number, decision="rejected", by=by, reason=reason, figures=figures)

    checks: dict[Decider, Callable[[Registry, Version], list[Finding]]] = {
        "release checks": gate.check_release,
        "offline gate": gate.check_offline,
    }
    for by, check in checks.items():
        if faults := findings.faults(found := check(registry, version)):
            return rejected(by, "; ".join(faults), findings.figures(found))
    blocked = blocked_recipes(registry.decisions(), {each.number: each.recipe for each in registry.versions()})
    if (loser := blocked.get(version.recipe)) and has_had_its_chance(registry, version.recipe):
        return rejected("offline gate", f"it has the settings of version {loser}, which was rolled back", {})
    return None
