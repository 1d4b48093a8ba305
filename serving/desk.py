"""One thread with a short queue. Past that the service refuses at once, so that no one waits long."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_LONGEST_QUEUE = 128


class Busy(Exception):
    pass


class Desk:
    """Used from the event loop, which stays free to refuse and to answer health checks."""

    def __init__(self, name: str) -> None:
        self._thread, self._waiting = ThreadPoolExecutor(1, name), 0

    async def run(self, work: Callable[[], Result]) -> Result:
        if self._waiting >= _LONGEST_QUEUE:
            raise Busy("The service is past its capacity. Try again, or add --workers.")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._thread.shutdown()
