"""Turns requests into arrays a chunk at a time, and the answers back into ids."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from recfunnel.components.arrays import Ints, chunks, padded
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.errors import UserError
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.features.vocabulary import UNKNOWN, Vocabulary
from recfunnel.components.request import Ranking, Request, require_text

UNKNOWN_SCORE = -1e9
_CHUNK_REQUESTS = 128
_CHUNK_CANDIDATES = 32_768
_SOURCES = [channel.name.lower() for channel in Channel]


def choose_items(
    snapshot: Snapshot, requests: Sequence[Request], n: int, choose: Callable[[Query], Candidates]
) -> list[Ranking]:
    if n < 1:
        raise UserError(f"n must be at least 1, not {n}.")
    rankings = []
    for part in chunks(np.arange(len(requests)), _chunk_size(n)):
        chosen = choose(snapshot.query_for([requests[index] for index in part]))
        rankings += as_rankings(chosen, snapshot.items.vocabulary)
    return rankings


def as_rankings(chosen: Candidates, vocabulary: Vocabulary) -> list[Ranking]:
    rankings = []
    for items, scores, channels in zip(chosen.items, chosen.scores, chosen.channels, strict=True):
        count = np.count_nonzero(items)
        sources = [_SOURCES[channel] for channel in channels[:count].tolist()]
        rankings.append(Ranking(vocabulary.ids(items[:count]), scores[:count].tolist(), sources))
    return rankings


def order_items(
    snapshot: Snapshot,
    requests: Sequence[Request],
    item_ids: Sequence[Sequence[str]],
    score: Callable[[Query, Ints], Candidates],
) -> list[Ranking]:
    lengths = np.array([len(ids) for _, ids in zip(requests, item_ids, strict=True)], np.int64)
    rankings = {}
    for part in _parts_of_like_length(lengths):
        numbers = item_numbers(snapshot, list(chain.from_iterable(item_ids[index] for index in part)))
        scored = score(snapshot.query_for([requests[index] for index in part]), padded(numbers, lengths[part]))
        for index, scores in zip(part.tolist(), scored.scores, strict=True):
            rankings[index] = _ordered(item_ids[index], scores[: lengths[index]].tolist())
    return [rankings[index] for index in range(len(requests))]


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


def _ordered(item_ids: Sequence[str], scores: list[float]) -> Ranking:
    """An unknown item comes in at minus infinity, and leaves with a score that JSON and CSV can hold."""
    order = sorted(range(len(scores)), key=lambda place: -scores[place])
    return Ranking(
        [item_ids[place] for place in order],
        [max(scores[place], UNKNOWN_SCORE) for place in order],
        [_SOURCES[Channel.GIVEN]] * len(order),
    )
