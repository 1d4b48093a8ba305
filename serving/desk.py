"""One thread with a short queue. Past that the service refuses at once, so that no one waits long."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_LONGEST_QUEUE = 128


class Busy(Exception):
    pass


class Desk:
    """Used from the event loop, which stays free to refuse and to answer health checks."""

    def __init__(self, name: str) -> None:
        self._thread, self._waiting = ThreadPoolExecutor(1, name), 0
        self._turn = threading.Lock()  # A request that timed out has left the queue, but its work goes on.

    async def run[Result](self, work: Callable[[], Result], *, is_brief: bool = False) -> Result:
        """Work that `is_brief` and finds no other is done on the loop itself, which saves two changes of thread."""
        if self._waiting >= _LONGEST_QUEUE:
            raise Busy("The service is past its capacity. Try again, or add --workers.")
        self._waiting += 1
        try:
            if is_brief:
                await asyncio.sleep(0)  # Lets the requests that arrived with it join the queue.
                if self._waiting == 1 and not self._turn.locked():
                    return self._in_turn(work)
            return await asyncio.wrap_future(self._thread.submit(self._in_turn, work))
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._thread.shutdown()

    def _in_turn[Result](self, work: Callable[[], Result]) -> Result:
        with self._turn:
            return work()
