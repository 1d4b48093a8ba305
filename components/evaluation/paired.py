"""Scores by user, so that two models can be compared on the same people."""

import zlib

import numpy as np

from recfunnel.components.arrays import Floats, Ints, PairSet
from recfunnel.components.config.serving import Exclude
from recfunnel.components.evaluation.holdout import HeldOutLists
from recfunnel.components.evaluation.metrics import ndcg_by_user
from recfunnel.components.evaluation.results import LIST_LENGTH, UserScores


def user_scores(held: HeldOutLists, exclude: Exclude, funnel: Ints, popularity: Ints) -> UserScores:
    return UserScores(
        users=[zlib.crc32(f"{exclude} {user}".encode()) for user in held.snapshot.users.vocabulary.ids(held.users)],
        funnel=_ndcg(held, funnel).round(5).tolist(),
        popularity=_ndcg(held, popularity).round(5).tolist(),
        chance=_ndcg_by_chance(held, exclude).tolist(),
    )


def _ndcg(held: HeldOutLists, lists: Ints) -> Floats:
    return ndcg_by_user(held.wanted.hits(lists), held.wanted.counts, LIST_LENGTH)


def _ndcg_by_chance(held: HeldOutLists, exclude: Exclude) -> Floats:
    """What a random order of the items that each user may be given is expected to score."""
    listed, history = held.snapshot.items.listed, held.snapshot.histories[held.users]
    rows, events = history.events(0 if exclude == "none" else len(history.items))
    barred = listed[history.items[events]] & (history.clicked[events] | (exclude == "shown"))
    eligible = listed.sum() - PairSet(rows[barred], history.items[events[barred]]).counts(np.arange(len(history)))
    chances = (held.wanted.counts / eligible)[:, None] * (np.arange(LIST_LENGTH) < eligible[:, None])
    return ndcg_by_user(chances, held.wanted.counts, LIST_LENGTH)
