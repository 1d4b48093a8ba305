"""A bundle's snapshot, and the tail of the event log."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from recfunnel.components.bundle import Bundle
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.float_ids import FloatIds
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.live.catalog import LiveCatalog
from recfunnel.components.live.queries import live_query
from recfunnel.components.live.spellings import under_either_spelling
from recfunnel.components.log.database import LogUnavailable
from recfunnel.components.log.records import NewsSource, UserNews
from recfunnel.components.request import Request
from recfunnel.components.trace import Trace

_REST_FACTOR = 4  # A log that took long to fail is left alone for this many times as long, so that answers stay quick.


class LiveState:
    """The log is read for each request, so every process knows an event as soon as it is acknowledged."""

    def __init__(self, bundle: Bundle, log: NewsSource | None) -> None:
        self.catalog, self._log, self._config = LiveCatalog(bundle), log, bundle.config
        self._resting_until = 0.0

    @property
    def snapshot(self) -> Snapshot:
        return self.catalog.bundle.snapshot

    def catch_up(self) -> None:
        if self._log:
            self.catalog.catch_up(self._log)

    def news(self, user_ids: Sequence[str], exclude: Exclude) -> Mapping[str, UserNews]:
        if not (self._log and user_ids):
            return {}
        # All that was ever returned, as a snapshot has only what became a skip or a click.
        returned_since, users = 0 if exclude == "shown" else None, self.snapshot.users.vocabulary
        read = partial(self._log.user_news, since=self.snapshot.read_at, returned_since=returned_since)
        return under_either_spelling(read, user_ids, users) if isinstance(users, FloatIds) else read(user_ids)

    def query(self, requests: Sequence[Request], exclude: Exclude, trace: Trace) -> Query:
        """`requests` share one filter."""

        def read_log() -> Mapping[str, UserNews]:
            if trace.forgiving and time.monotonic() < self._resting_until:
                raise LogUnavailable("The event log failed a moment ago.")
            began = time.monotonic()
            try:
                self.catch_up()
                return self.news([request.user_id for request in requests if request.user_id], exclude)
            except LogUnavailable:
                self._resting_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
                raise

        news = trace.attempt("log", read_log, instead=lambda: self.news([], exclude))
        query = live_query(self.snapshot, requests, news, self._config.users)
        return replace(query, only=self.catalog.select(requests[0].filter), is_live=True)
