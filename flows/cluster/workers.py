"""`Workers.map` on Dask, which does a lost worker's parts again on another."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import copy_context
from typing import Any
from urllib.parse import urlsplit

import torch
from distributed import Future
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings
from prefect_dask.client import PrefectDaskClient

from recfunnel.components.splitting import Kit, Workers
from recfunnel.flows.cluster import remote, shipping
from recfunnel.flows.cluster.connection import PATIENCE_SECONDS, connected, explained
from recfunnel.flows.project import Project
from recfunnel.flows.tasks import as_task

logger = logging.getLogger(__name__)

_PARTS_PER_WORKER = 3  # Under way at once: enough that none waits, and few enough to bound our memory.
_LOOK_SECONDS = 30


@contextmanager
def dask_workers(project: Project) -> Iterator[Workers]:
    shipping.sweep(project)
    with connected(project) as client, closing(DaskWorkers(client, project)) as workers:
        logger.info("Dask workers: %d", len(client.nthreads()))
        yield workers


class DaskWorkers(Workers):
    def __init__(self, client: PrefectDaskClient, project: Project) -> None:
        self._client, self._project = client, project
        self._parcels: dict[int, remote.Parcel] = {}
        self._maps = ExitStack()
        # The flow's context, and not a step's: Prefect would send that step's arguments with every part.
        self._context = copy_context()
        self._do_part = as_task(remote.do_part) if _can_report_to_prefect(project) else remote.do_part

    def map[K: Kit, Part, Result](
        self, work: Callable[[K, Part], Result], kit: K, parts: Iterable[Part]
    ) -> Iterator[Result]:
        return self._maps.enter_context(closing(self._results(work, kit, parts)))

    def close(self) -> None:
        """Ends the maps that an error left unfinished, while their workers can still be told."""
        self._maps.close()

    def _results[K: Kit, Part, Result](
        self, work: Callable[[K, Part], Result], kit: K, parts: Iterable[Part]
    ) -> Generator[Result]:
        under_way: deque[Future[bytes]] = deque()
        with explained(self._client, self._project), self._parcel_of(kit) as parcel:
            try:
                for part in parts:
                    under_way.append(self._submit(pickle.dumps((work, parcel, part))))
                    if len(under_way) > _PARTS_PER_WORKER * len(self._client.nthreads()):
                        yield self._result(under_way.popleft())
                while under_way:
                    yield self._result(under_way.popleft())
            finally:
                under_way.clear()  # Dask cancels what no one holds.

    def _submit(self, order: bytes) -> Future[bytes]:
        arguments = remote.code(), torch.get_num_threads(), order
        future: Future[bytes] = self._context.run(self._client.submit, self._do_part, *arguments, pure=False)
        return future

    def _result(self, future: Future[bytes]) -> Any:
        """Dask itself would wait for ever for a worker."""
        while True:
            try:
                return pickle.loads(future.result(_LOOK_SECONDS))
            except TimeoutError:
                if future.status == "error":
                    raise
                self._client.wait_for_workers(1, PATIENCE_SECONDS)

    @contextmanager
    def _parcel_of(self, kit: Kit) -> Iterator[remote.Parcel]:
        """A map that feeds another shares its parcel."""
        if id(kit) in self._parcels:
            yield self._parcels[id(kit)]
            return
        with shipping.shipped(kit, self._project) as parcel:
            self._parcels[id(kit)] = parcel
            try:
                yield parcel
            finally:
                del self._parcels[id(kit)]
                if self._client.status == "running":
                    with suppress(OSError):
                        self._client.run(remote.drop, parcel, on_error="ignore")


def _can_report_to_prefect(project: Project) -> bool:
    """A batch command has no flow, and other machines cannot reach a server that we started."""
    is_private = urlsplit(get_current_settings().api.url or "").hostname == "127.0.0.1"
    return bool(FlowRunContext.get()) and not (is_private and project.config.dask.address)
