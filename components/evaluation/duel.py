"""Two models on the held-out events that are newer than all that either was trained on."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from recfunnel.components.arrays import Floats, Ints, padded
from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config.serving import Exclude
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.holdout import HeldOutLists
from recfunnel.components.evaluation.metrics import auc_by_group, ndcg_by_user
from recfunnel.components.evaluation.results import LIST_LENGTH
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.judging import judged
from recfunnel.components.features.timeline import request_starts
from recfunnel.components.funnel import Funnel
from recfunnel.components.refresh import refreshed
from recfunnel.components.request import Request

_MAX_USERS = 1500
_MAX_SHOWN = 100

Scorer = Callable[[Funnel], Floats]


@dataclass(frozen=True)
class Duel:
    """Each model's score for each user."""

    metric: str
    candidate: Floats
    champion: Floats


def duel(candidate: Bundle, champion: Bundle, corpus: Corpus, dataset: Dataset, served: Collection[str]) -> Duel | None:
    """`candidate` must know only `corpus.past`. The champion gets the histories and trends of that same moment.

    Users whom the champion has `served` could click only on its own lists, which no other model can match. So top
    lists are judged on the other users or, if those are the fewer, the models only order what was shown.
    """
    requests, end = corpus.whole.requests, champion.snapshot.end
    past, held = _split(dataset.events, corpus)
    newer = corpus.held_out[requests.times[corpus.held_out] > end]
    unserved = newer[~np.isin(requests.users[newer], corpus.whole.snapshot.users.vocabulary.numbers(served))]
    if 2 * len(np.unique(requests.users[unserved])) >= len(np.unique(requests.users[newer])):
        metric, scorer = f"ndcg@{LIST_LENGTH}", _top_lists(corpus, unserved, candidate.config.serving.exclude)
    else:
        metric, scorer = "gauc", _order_of_shown(held.filter(judged(held), pl.col(TIME) > end))
    if scorer is None:
        return None
    champion = refreshed(champion, replace(dataset, events=past))
    return Duel(metric, scorer(Funnel(candidate)), scorer(Funnel(champion)))


def _split(events: pl.DataFrame, corpus: Corpus) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The past and the held-out slice. The rows before the slice begins, which are most, are not copied or grouped."""
    beginnings = corpus.whole.requests.first_events[corpus.held_out]
    cut = int(beginnings.min())
    # A request that began before the cut seems to begin after it, but at a row where no held-out one does.
    rest = events.slice(cut)
    is_held = np.isin(cut + request_starts(rest), beginnings)
    return pl.concat([events.head(cut), rest.filter(~is_held)]), rest.filter(is_held)


def _top_lists(corpus: Corpus, requests: Ints, exclude: Exclude) -> Scorer | None:
    try:
        held = HeldOutLists(replace(corpus, held_out=requests), exclude)
    except UserError:  # None of them has a click that could be recommended.
        return None
    rows = np.arange(0, len(held.users), len(held.users) // _MAX_USERS + 1)
    user_ids = held.snapshot.users.vocabulary.ids(held.users[rows])
    times = np.concatenate([query.now for query in held.queries])[rows].tolist()
    asked = [Request(user_id, at=at) for user_id, at in zip(user_ids, times, strict=True)]

    def score(funnel: Funnel) -> Floats:
        rankings = funnel.recommend(asked, LIST_LENGTH, exclude)
        numbers = held.snapshot.items.vocabulary.numbers(id_ for ranking in rankings for id_ in ranking.item_ids)
        found = padded(numbers, np.array([len(ranking.item_ids) for ranking in rankings]))
        lists = np.zeros((len(held.users), found.shape[1]), found.dtype)
        lists[rows] = found
        return ndcg_by_user(held.wanted.hits(lists), held.wanted.counts, LIST_LENGTH)[rows]

    return score


def _order_of_shown(events: pl.DataFrame) -> Scorer | None:
    shown = events.group_by(USER, ITEM, maintain_order=True).agg(pl.col(CLICKED).any(), pl.col(TIME).min())
    slates = shown.group_by(USER, maintain_order=True).agg(pl.col(ITEM, CLICKED).head(_MAX_SHOWN), pl.col(TIME).min())
    slates = slates.filter(pl.col(CLICKED).list.n_unique() == 2)
    if slates.is_empty():
        return None
    slates = slates.gather_every(len(slates) // _MAX_USERS + 1)
    asked = [Request(user_id, at=at) for user_id, at in slates.select(USER, TIME).iter_rows()]
    item_ids, rows = slates[ITEM].to_list(), slates.with_row_index().explode(ITEM, CLICKED)

    def score(funnel: Funnel) -> Floats:
        by_id = (dict(zip(each.item_ids, each.scores, strict=True)) for each in funnel.rank(asked, item_ids))
        scores = np.array([scored[id_] for scored, ids in zip(by_id, item_ids, strict=True) for id_ in ids])
        return auc_by_group(scores, rows[CLICKED].to_numpy(), rows["index"].to_numpy())

    return score
