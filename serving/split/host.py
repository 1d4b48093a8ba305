"""Runs one stage, on whichever bundle the entry service names."""

import gc
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from recfunnel.components.funnel import Funnel
from recfunnel.components.log.store import EventLog, LogUnavailable
from recfunnel.components.stages import Stages
from recfunnel.serving.split import wire

_KEPT_BUNDLES = 4  # Two arms, and the next refresh of each.


class StageHost:
    def __init__(self, stage: str, log_url: str) -> None:
        gc.freeze()
        self._stage, self._log = stage, EventLog(log_url)
        self._loader, self._funnels = ThreadPoolExecutor(1), dict[str, Future[Funnel]]()

    def prepare(self, folder: str) -> bool:
        loading = self._funnels.pop(folder, None) or self._loader.submit(self._load, Path(folder))
        if loading.done():
            loading.result()  # A failure is raised and forgotten, so that the next call tries again.
        self._funnels[folder] = loading
        for unused in list(self._funnels)[:-_KEPT_BUNDLES]:
            del self._funnels[unused]
        return loading.done()

    def call(self, folder: str, method: str, message: bytes) -> bytes:
        if not self.prepare(folder):
            raise RuntimeError(f"{folder} is still loading.")
        funnel, parts = self._funnels[folder].result(), wire.unpack(message)
        with suppress(LogUnavailable):
            funnel.live.catch_up()
        stages, query = Stages.of(funnel.bundle), wire.query_of(parts, funnel.bundle.snapshot)
        if method.startswith("retrieve."):
            inputs = int(parts["given"]["count"][0]), method.removeprefix("retrieve.")
            result = stages.recall.retrieve(query, *inputs)  # type: ignore[arg-type]  # The entry sent an Exclude.
        else:
            given = parts["given"]["items"] if "given" in parts else wire.candidates_of(parts)
            result = getattr(getattr(stages, self._stage), method)(query, given)
        return wire.pack(candidates=vars(result))

    def _load(self, folder: Path) -> Funnel:
        funnel = Funnel.load(folder, self._log)
        funnel.warm_up()
        return funnel
