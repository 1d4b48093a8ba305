"""Scores by user, so that two models can be compared on the same people."""

import zlib
from dataclasses import replace

import numpy as np
import polars as pl

from recfunnel.components.arrays import Floats, Ints, PairSet, padded
from recfunnel.components.bundle import Bundle
from recfunnel.components.config.serving import Exclude
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.holdout import HeldOutLists
from recfunnel.components.evaluation.metrics import ndcg_by_user
from recfunnel.components.evaluation.results import UserScores
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.timeline import request_starts
from recfunnel.components.funnel import Funnel
from recfunnel.components.refresh import refreshed
from recfunnel.components.request import Request

_N = 20
_MAX_USERS = 2000


def user_scores(held: HeldOutLists, exclude: Exclude, funnel: Ints, popularity: Ints) -> UserScores:
    return UserScores(
        keys=[zlib.crc32(f"{exclude} {user}".encode()) for user in held.snapshot.users.vocabulary.ids(held.users)],
        funnel=_ndcg(held, funnel).round(5).tolist(),
        popularity=_ndcg(held, popularity).round(5).tolist(),
        chance=_ndcg_by_chance(held, exclude).tolist(),
    )


def on_newer_events(candidate: Bundle, champion: Bundle, corpus: Corpus, dataset: Dataset) -> tuple[Floats, Floats]:
    """Each model's ndcg for the users with held-out clicks that are newer than all the champion was trained on.

    `candidate` must know only `corpus.past`. The champion gets the histories and trends of that same moment.
    """
    requests, exclude = corpus.whole.requests, candidate.config.serving.exclude
    newer = corpus.held_out[requests.times[corpus.held_out] > champion.snapshot.end]
    try:
        held = HeldOutLists(replace(corpus, held_out=newer), exclude)
    except UserError:  # None of them has a click that could be recommended.
        return np.zeros(0), np.zeros(0)
    is_held = np.isin(request_starts(dataset.events), requests.first_events[corpus.held_out])
    champion = refreshed(champion, replace(dataset, events=dataset.events.filter(pl.Series(~is_held))))

    rows = np.arange(0, len(held.users), len(held.users) // _MAX_USERS + 1)
    user_ids = held.snapshot.users.vocabulary.ids(held.users[rows])
    times = np.concatenate([query.now for query in held.queries])[rows].tolist()
    asked = [Request(user_id, at=at) for user_id, at in zip(user_ids, times, strict=True)]

    def scores(bundle: Bundle) -> Floats:
        rankings = Funnel(bundle).recommend(asked, _N, exclude)
        numbers = held.snapshot.items.vocabulary.numbers(id_ for ranking in rankings for id_ in ranking.item_ids)
        found = padded(numbers, np.array([len(ranking.item_ids) for ranking in rankings]))
        lists = np.zeros((len(held.users), found.shape[1]), found.dtype)
        lists[rows] = found
        return _ndcg(held, lists)[rows]

    return scores(candidate), scores(champion)


def _ndcg(held: HeldOutLists, lists: Ints) -> Floats:
    return ndcg_by_user(held.wanted.hits(lists), held.wanted.counts, _N)


def _ndcg_by_chance(held: HeldOutLists, exclude: Exclude) -> Floats:
    """What a random order of the items that each user may be given is expected to score."""
    listed, history = held.snapshot.items.listed, held.snapshot.histories[held.users]
    rows, events = history.events(0 if exclude == "none" else len(history.items))
    barred = listed[history.items[events]] & (history.clicked[events] | (exclude == "shown"))
    eligible = listed.sum() - PairSet(rows[barred], history.items[events[barred]]).counts(np.arange(len(history)))
    chances = (held.wanted.counts / eligible)[:, None] * (np.arange(_N) < eligible[:, None])
    return ndcg_by_user(chances, held.wanted.counts, _N)
