"""Turns requests into arrays a chunk at a time, and the answers back into ids."""

from collections.abc import Callable, Sequence
from itertools import chain, groupby, islice

import numpy as np

from recfunnel.components.arrays import Floats, Ints, padded
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.config.serving import Exclude
from recfunnel.components.errors import UserError
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.features.vocabulary import UNKNOWN, Vocabulary
from recfunnel.components.live.state import LiveState
from recfunnel.components.request import Ranking, Request, require_text
from recfunnel.components.trace import Trace

UNKNOWN_SCORE = -1e9
_CHUNK_REQUESTS = 128
_CHUNK_CANDIDATES = 32_768
_SOURCES = [channel.name.lower() for channel in Channel]


def choose_items(
    live: LiveState,
    requests: Sequence[Request],
    n: int,
    exclude: Exclude,
    trace: Trace,
    choose: Callable[[Query], Candidates],
) -> list[Ranking]:
    require_count(n)
    rankings: list[Ranking] = []
    for _, alike in groupby(requests, lambda request: request.filter):
        while part := list(islice(alike, _chunk_size(n))):
            rankings += as_rankings(choose(live.query(part, exclude, trace)), live.snapshot.items.vocabulary)
    return rankings


def as_rankings(chosen: Candidates, vocabulary: Vocabulary) -> list[Ranking]:
    rankings = []
    for row, items in enumerate(chosen.items):
        kept = row, slice(np.count_nonzero(items))
        sources = [_SOURCES[channel] for channel in chosen.channels[kept].tolist()]
        chances = None if chosen.chances is None else chosen.chances[kept].tolist()
        rankings.append(Ranking(vocabulary.ids(chosen.items[kept]), chosen.scores[kept].tolist(), sources, chances))
    return rankings


def order_items(
    live: LiveState,
    requests: Sequence[Request],
    item_ids: Sequence[Sequence[str]],
    trace: Trace,
    score: Callable[[Query, Ints], Candidates],
) -> list[Ranking]:
    lengths = np.array([len(ids) for _, ids in zip(requests, item_ids, strict=True)], np.int64)
    rankings = {}
    for part in _parts_of_like_length(lengths):
        query = live.query([requests[index] for index in part], "none", trace)
        numbers = item_numbers(live.snapshot, list(chain.from_iterable(item_ids[index] for index in part)))
        scored = score(query, padded(numbers, lengths[part]))
        for index, scores in zip(part.tolist(), scored.scores, strict=True):
            rankings[index] = _ordered(item_ids[index], scores[: lengths[index]], scored.chances is not None)
    return [rankings[index] for index in range(len(requests))]


def require_count(n: int) -> None:
    if n < 1:
        raise UserError(f"n must be at least 1, not {n}.")


def item_numbers(snapshot: Snapshot, item_ids: Sequence[str]) -> Ints:
    numbers = snapshot.items.vocabulary.numbers(item_ids)
    for place in np.flatnonzero(numbers == UNKNOWN).tolist():
        require_text(item_ids[place])
    return numbers


def _chunk_size(candidates: int) -> int:
    return min(_CHUNK_CANDIDATES // max(candidates, 1) + 1, _CHUNK_REQUESTS)


def _parts_of_like_length(lengths: Ints) -> list[Ints]:
    """So that one long list does not pad many short ones."""
    left, parts = np.argsort(-lengths, kind="stable"), []
    while len(left):
        part, left = np.split(left, [_chunk_size(lengths[left[0]])])
        parts.append(part)
    return parts


def _ordered(item_ids: Sequence[str], scores: Floats, are_chances: bool) -> Ranking:
    """An unknown item comes in at minus infinity, and leaves with a score that JSON and CSV can hold."""
    order = np.argsort(-scores, kind="stable")
    return Ranking(
        [item_ids[place] for place in order.tolist()],
        np.maximum(scores[order], UNKNOWN_SCORE).tolist(),
        [_SOURCES[Channel.GIVEN]] * len(order),
        np.maximum(scores[order], 0).tolist() if are_chances else None,
    )
