"""One process of the service: its versions, its log and the threads that work on them."""

import gc
import time
import uuid
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Literal

from recfunnel.components.bundle import Bundle
from recfunnel.components.config.serving import Exclude
from recfunnel.components.data.values import spell_category
from recfunnel.components.errors import UserError
from recfunnel.components.funnel import Funnel
from recfunnel.components.log.records import Response
from recfunnel.components.log.store import EventLog
from recfunnel.components.request import Ranking
from recfunnel.components.stages import Stages
from recfunnel.components.trace import Trace
from recfunnel.serving import metrics
from recfunnel.serving.answers import Answer, ItemList, items_of
from recfunnel.serving.arguments import ServiceArguments
from recfunnel.serving.complaints import complain
from recfunnel.serving.desk import Busy, Desk
from recfunnel.serving.journal import Journal
from recfunnel.serving.lineup import Release
from recfunnel.serving.schemas import Visit
from recfunnel.serving.versions import Assignment, Loaded, Versions

Route = Literal["recommend", "rank", "recall", "prerank"]
StagesOf = Callable[[Path], Callable[[Bundle], Stages]]

_REGISTRY_WAIT_SECONDS = 20


class Worker:
    """All funnels work at one desk, and writes to the log at another, where they may wait for the disk."""

    def __init__(self, arguments: ServiceArguments, stages_of: StagesOf = lambda _: Stages.of) -> None:
        if arguments.registry_uri:
            import_module("mlflow")
        _settle_collector()
        self.arguments, self._stages_of = arguments, stages_of
        self.log = EventLog(arguments.log_url)
        self.funnel_desk, self.log_desk, self.journal = Desk("funnel"), Desk("log"), Journal(self.log)
        self._versions = Versions(self._load)
        try:
            self._versions.serve(Release(arguments.model_version, arguments.refresh), arguments.bundle.absolute())
        except UserError as error:
            if not arguments.registry_uri:
                raise
            complain("Cannot load the first bundle", error)  # It may be pruned by the time that a worker restarts.
        if arguments.registry_uri:
            self._versions.follow(arguments.registry_uri, arguments.folder("downloads"))
            self._versions.polled.wait(_REGISTRY_WAIT_SECONDS)

    @property
    def is_ready(self) -> bool:
        return self._versions.loaded is not None

    @property
    def loaded(self) -> Loaded:
        if self._versions.loaded is None:
            raise Busy("No version is loaded yet.")
        return self._versions.loaded

    async def list_items(
        self, route: Route, visit: Visit, ask: Callable[[Funnel, Trace], list[Ranking]], exclude: Exclude | None = None
    ) -> ItemList:
        """Asks the funnel of the visitor's arm, counts what happened, and logs the exposures."""
        arrived = time.perf_counter()
        answer = await self.briefly(lambda: self._list_items(route, visit, ask, exclude))
        metrics.ANSWER_SECONDS.labels(route, answer["model_version"], answer["arm"]).observe(
            time.perf_counter() - arrived
        )
        return answer

    async def briefly[Result](self, work: Callable[[], Result]) -> Result:
        """At the funnel desk. Split stages are called through the loop, so then the work must stay off it."""
        return await self.funnel_desk.run(work, is_brief=not self.arguments.split)

    async def ask_champion[Result](self, ask: Callable[[Funnel], Result]) -> tuple[Answer, Result]:
        champion = self.loaded.champion
        return _answer(champion), await self.funnel_desk.run(lambda: ask(champion.funnel))

    def close(self) -> None:
        for part in (self._versions, self.funnel_desk, self.log_desk, self.journal):
            part.close()

    def _load(self, folder: Path) -> Funnel:
        is_first = not self.is_ready and folder == self.arguments.bundle.absolute()
        bundle = Bundle.load(folder, self.arguments.whole_at if is_first else 0)
        funnel = Funnel(bundle, self.log, self._stages_of(folder))
        funnel.warm_up(self.loaded.champion.funnel if self.is_ready else None)
        return funnel

    def _list_items(
        self, route: Route, visit: Visit, ask: Callable[[Funnel, Trace], list[Ranking]], exclude: Exclude | None
    ) -> ItemList:
        loaded, trace = self.loaded, Trace(forgiving=True)
        assignment = loaded.assign(visit.user_id)
        # Under this rule an answer depends on the exposures before it, so those must be in the log.
        follows_exposures = (
            visit.user_id
            and (exclude or assignment.funnel.bundle.config.serving.exclude) == "shown"
            and not self.journal.is_failing
        )
        if follows_exposures and self.journal.holds(visit.user_id or ""):
            self.journal.flush()
        began = time.perf_counter()
        [ranking] = ask(assignment.funnel, trace)
        seconds = time.perf_counter() - began

        answer: ItemList = {**_answer(assignment), "items": items_of(ranking)}
        _count(trace, assignment)
        if degraded := [*trace.failures, *(["challenger"] if loaded.stands_in(assignment) else [])]:
            answer["degraded"] = degraded
        if route in ("recommend", "rank") and not visit.dry_run:
            self.journal.add(_response(route, visit, assignment, answer, ranking, seconds))
            if follows_exposures:
                self.journal.flush()  # Their next request may go to another worker or replica.
        return answer


def _settle_collector() -> None:
    """Once the libraries are imported, and before a bundle is loaded that will have to be freed."""
    gc.freeze()  # Each full collection would otherwise walk their objects for 100 ms.
    gc.set_threshold(10_000)  # At the default, every few requests have a collection.
    gc.enable()


def _answer(assignment: Assignment) -> Answer:
    return {"request_id": uuid.uuid4().hex, "model_version": assignment.version, "arm": assignment.arm}


def _count(trace: Trace, assignment: Assignment) -> None:
    for stage, seconds in trace.seconds.items():
        metrics.of_stage(stage, assignment.version, assignment.arm).observe(seconds)
    for stage, error in trace.failures.items():
        metrics.STAGE_FAILURES.labels(stage, assignment.version, assignment.arm).inc()
        complain(f"Version {assignment.version} answered without its stage '{stage}'", error)


def _response(
    route: Literal["recommend", "rank"],
    visit: Visit,
    assignment: Assignment,
    answer: ItemList,
    ranking: Ranking,
    seconds: float,
) -> Response:
    names = assignment.funnel.bundle.config.events.context
    return Response(
        request_id=answer["request_id"],
        time=visit.timestamp,
        user_id=visit.user_id or None,
        route=route,
        version=assignment.version,
        arm=assignment.arm,
        experiment=assignment.experiment,
        item_ids=ranking.item_ids,
        scores=ranking.scores,
        chances=ranking.chances,
        context={name: spell_category(value) for name in names if (value := visit.context.get(name)) is not None},
        seconds=seconds,
        failed="degraded" in answer,
    )
