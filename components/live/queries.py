"""Requests as the models see them: the snapshot, then the log's news, then what the request itself says."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recfunnel.components.arrays import Ints, padded
from recfunnel.components.config.sources import TableSource
from recfunnel.components.features.fields import Bags, Layout
from recfunnel.components.features.history import History
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.features.vocabulary import UNKNOWN
from recfunnel.components.live.cells import retyped_row, typed_row
from recfunnel.components.log.records import Row, UserNews
from recfunnel.components.request import Request

_NO_NEWS = UserNews()


def live_query(
    snapshot: Snapshot,
    requests: Sequence[Request],
    news: Mapping[str, UserNews] | None = None,
    source: TableSource | None = None,
) -> Query:
    """`source` says how the users' columns are typed."""
    latest = [(news or {}).get(request.user_id or "", _NO_NEWS) for request in requests]
    ids = (None if each.forgotten else request.user_id or None for request, each in zip(requests, latest, strict=True))
    users = snapshot.users.vocabulary.numbers(ids)
    now = np.array([_now(snapshot, request, each) for request, each in zip(requests, latest, strict=True)])

    profiles = snapshot.users.features[users]
    for row, (request, each) in enumerate(zip(requests, latest, strict=True)):
        if each.profile or request.user_features:
            profile = {**retyped_row(each.profile or {}, source), **typed_row(request.user_features, source)}
            _override(profiles, row, profile, snapshot.schema.requests)
    history = snapshot.histories[users]
    if logged := {row: _logged(snapshot, each) for row, each in enumerate(latest) if each.events}:
        history = history.extended(logged)
    if told := {row: request.recent_items for row, request in enumerate(requests) if request.recent_items}:
        history = history.extended({row: _told(snapshot, ids, now[row], history, row) for row, ids in told.items()})
    query = snapshot.query(profiles, now, snapshot.encode_context(requests), history)
    return replace(query, returned=_returned(snapshot, latest)) if any(each.returned for each in latest) else query


def _now(snapshot: Snapshot, request: Request, news: UserNews) -> float:
    if request.at is not None:
        return float(request.at)
    return max([snapshot.end, *(time for _, time, _ in news.events)])


def _override(profiles: Bags, row: int, profile: Row, layout: Layout) -> None:
    for column, cell in profile.items():
        if (name := f"user.{column}") in layout.fields:
            slots, encoded = np.flatnonzero(layout.slot_fields == layout.place(name)), layout.encode({name: [cell]}, 1)
            profiles.numbers[row, slots], profiles.weights[row, slots] = encoded.numbers[0], encoded.weights[0]


def _logged(snapshot: Snapshot, news: UserNews) -> History:
    """As in training, an impression that was clicked is one event."""
    clicks = {item_id for item_id, _, clicked in news.events if clicked}
    events = [(item_id, time, clicked) for item_id, time, clicked in news.events if clicked or item_id not in clicks]
    item_ids, times, clicked = zip(*events, strict=True)
    items = snapshot.items.vocabulary.numbers(item_ids)
    known = items != UNKNOWN
    return History.of_one(items[known], np.array(times, np.float64)[known], np.array(clicked, np.bool_)[known])


def _told(snapshot: Snapshot, item_ids: Sequence[str], now: float, history: History, row: int) -> History:
    """A click that was reported, and is sent as a recent item too, counts once."""
    events, items = slice(history.starts[row], history.ends[row]), snapshot.items.vocabulary.numbers(item_ids)
    last_clicks = history.items[events][history.clicked[events]][-len(items) :]
    items = items[(items != UNKNOWN) & ~np.isin(items, last_clicks)]
    return History.of_one(items, np.full(len(items), now), np.ones(len(items), np.bool_))


def _returned(snapshot: Snapshot, latest: Sequence[UserNews]) -> Ints:
    numbers = snapshot.items.vocabulary.numbers(item_id for each in latest for item_id in each.returned)
    return padded(numbers, np.array([len(each.returned) for each in latest]))
