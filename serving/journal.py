"""Writes exposures to the log a moment after the answer, so that a slow disk does not delay it."""

import threading
from collections import deque

from recfunnel.components.errors import UserError
from recfunnel.components.log.records import Response
from recfunnel.components.log.store import EventLog, LogUnavailable
from recfunnel.serving import metrics
from recfunnel.serving.complaints import complain

_PAUSE_SECONDS = 0.1
_MOST_EXPOSURES = 500_000  # Held while the log is unavailable.


class Journal:
    def __init__(self, log: EventLog) -> None:
        self._log, self._pending, self._exposures = log, deque[Response](), 0
        self._holding, self._writing, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        self.is_failing = False
        self._thread = threading.Thread(target=self._write_until_closed, name="journal", daemon=True)
        self._thread.start()

    def add(self, response: Response) -> None:
        with self._holding:
            if self._exposures > _MOST_EXPOSURES:
                metrics.LOST_RESPONSES.inc()
                return
            self._pending.append(response)
            self._exposures += 1 + len(response.item_ids)

    def holds(self, user_id: str) -> bool:
        with self._holding:
            return any(response.user_id == user_id for response in self._pending)

    def flush(self) -> None:
        """What cannot be written now is kept for the next time."""
        with self._writing:
            with self._holding:
                batch = list(self._pending)
            try:
                if batch:
                    self._write(batch)
            except LogUnavailable as error:
                self.is_failing = True
                complain("Cannot log exposures", error)
                return
            self.is_failing = False
            with self._holding:
                self._exposures -= sum(1 + len(self._pending.popleft().item_ids) for _ in batch)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self.flush()

    def _write(self, batch: list[Response]) -> None:
        """A response that the log refuses is dropped, and must not hold up the others."""
        try:
            self._log.add_responses(batch, again=self.is_failing)
        except LogUnavailable:
            raise
        except UserError as error:
            if middle := len(batch) // 2:
                self._write(batch[:middle])
                self._write(batch[middle:])
            else:
                metrics.LOST_RESPONSES.inc()
                complain("Cannot log an exposure", error)

    def _write_until_closed(self) -> None:
        while not self._closed.wait(_PAUSE_SECONDS):
            self.flush()
