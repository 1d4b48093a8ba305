"""Stands in for the stages in the entry service, and calls theirs."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfunnel.components.arrays import Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query
from recfunnel.components.stages import PreRankStage, RankStage, RecallStage, Stages
from recfunnel.serving.split import wire

_REST_SECONDS = 5.0
_LOAD_SECONDS = 300.0


@dataclass
class _Line:
    """A stage that has failed is left alone for a while, so that requests do not queue behind its time-outs."""

    service: Any
    loop: asyncio.AbstractEventLoop
    resting_until: float = 0.0

    def call(self, folder: Path, method: str, query: Query, **parts: Mapping[str, NDArray[Any] | None]) -> Candidates:
        if time.monotonic() < self.resting_until:
            raise ConnectionError("The stage's process failed a moment ago.")
        message = np.frombuffer(wire.pack(**wire.query_parts(query), **parts), np.uint8)
        try:
            answer = self._ask("run", str(folder), method, message)
        except Exception:
            self.resting_until = time.monotonic() + _REST_SECONDS
            raise
        return wire.candidates_of(wire.unpack(answer.tobytes()))

    def is_prepared(self, folder: Path) -> bool:
        try:
            return bool(self._ask("prepare", str(folder)))
        except TimeoutError:  # Its process is still starting.
            return False

    def _ask(self, endpoint: str, *inputs: object) -> Any:
        return asyncio.run_coroutine_threadsafe(self.service.to_async.call(endpoint, *inputs), self.loop).result()


class RemoteStages:
    def __init__(self, recall: Any, prerank: Any, rank: Any) -> None:
        self._lines = [_Line(service, asyncio.get_running_loop()) for service in (recall, prerank, rank)]

    def of(self, folder: Path) -> Callable[[Bundle], Stages]:
        """Returns once each process has loaded the bundle."""
        deadline = time.monotonic() + _LOAD_SECONDS
        while sum(line.is_prepared(folder) for line in self._lines) < len(self._lines):
            if time.monotonic() > deadline:
                raise TimeoutError(f"The stages did not load {folder}.")
            time.sleep(0.1)
        recall, prerank, rank = self._lines
        stages = Stages(_Recall(recall, folder), _PreRank(prerank, folder), _Rank(rank, folder))
        return lambda _: stages


@dataclass
class _Remote:
    line: _Line
    folder: Path

    def _rescore(self, method: str, query: Query, candidates: Candidates) -> Candidates:
        return self.line.call(self.folder, method, query, candidates=vars(candidates))


class _Recall(_Remote, RecallStage):
    def retrieve(self, query: Query, count: int, exclude: Exclude) -> Candidates:
        return self.line.call(self.folder, f"retrieve.{exclude}", query, given={"count": np.array([count])})

    def score(self, query: Query, items: Ints) -> Candidates:
        return self.line.call(self.folder, "score", query, given={"items": items})


class _PreRank(_Remote, PreRankStage):
    def score(self, query: Query, candidates: Candidates) -> Candidates:
        return self._rescore("score", query, candidates)


class _Rank(_Remote, RankStage):
    def score(self, query: Query, candidates: Candidates) -> Candidates:
        return self._rescore("score", query, candidates)

    def score_slate(self, query: Query, candidates: Candidates) -> Candidates:
        return self._rescore("score_slate", query, candidates)
