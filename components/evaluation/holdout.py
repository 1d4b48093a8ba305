"""The held-out slice, as questions for a model that knows only the past."""

from collections.abc import Callable

import numpy as np

from recfunnel.components.arrays import Bools, Floats, Ints, PairSet, chunks, stacked
from recfunnel.components.config.serving import Exclude
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.metrics import ndcg_by_user
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.snapshot import Query
from recfunnel.components.sampling.slates import ABSENT, Slates

_MAX_USERS = 5000
_FEW_USERS = 500  # For measures that rank all of recall's candidates.
_MAX_IMPRESSIONS = 100_000
_CHUNK = 256


class HeldOutLists:
    """Asks once for each user, at their first held-out click, and wants all their held-out clicks.

    Clicks that the service could not have recommended, under the rule `exclude`, are not wanted.
    """

    def __init__(self, corpus: Corpus, exclude: Exclude) -> None:
        whole, past = corpus.whole, corpus.past.snapshot
        rows = whole.outcomes_of(corpus.held_out)
        rows = rows[whole.outcomes.clicked[rows]]
        items, requests = whole.outcomes.items[rows], whole.outcomes.requests[rows]
        users = whole.requests.users[requests]
        possible = past.items.listed[items] & ~past.histories[users].excluded(items[:, None], exclude)[:, 0]
        if not possible.any():
            raise UserError(
                "Every click at the end of the log repeats an earlier one or is on an item that is not listed, "
                'so none could be recommended. If users come back to the same items, set `exclude = "none"` '
                "under [serving]."
            )
        items, requests, users = items[possible], requests[possible], users[possible]

        asked, first = np.unique(users, return_index=True)
        chosen = np.random.default_rng(0).permutation(len(asked))[:_MAX_USERS]
        # Chunks of like history lengths waste the least on padding.
        chosen = chosen[np.argsort((past.histories.ends - past.histories.starts)[asked[chosen]], kind="stable")]
        self.users, times = asked[chosen], whole.requests.times[requests[first[chosen]]]
        self.queries = [
            past.query_at_end(self.users[part], times[part]) for part in chunks(np.arange(len(chosen)), _CHUNK)
        ]
        few = np.arange(0, len(chosen), len(chosen) // _FEW_USERS + 1)
        self.few_queries = [past.query_at_end(self.users[part], times[part]) for part in chunks(few, _CHUNK // 8)]
        self.snapshot = past
        self.clicks = users, items  # Those that are wanted, of all users.
        self.wanted = Wanted(self.users, users, items)
        is_first = requests == requests[first][asked.searchsorted(users)]
        self._wanted_first = Wanted(self.users, users[is_first], items[is_first])

    def quality(self, lists: list[Ints]) -> float:
        return float(self.quality_by_user(lists).mean())

    def quality_by_user(self, lists: list[Ints]) -> Floats:
        """What training choices are made by: the ndcg of `lists`, which answer `queries`.

        It is taken for the next request, which a live list serves, and for the whole slice, which a batch
        list serves; and at two depths, which makes it steadier.
        """
        items = stacked(lists)
        judged = [(wanted.hits(items), wanted.counts) for wanted in (self.wanted, self._wanted_first)]
        return np.stack([ndcg_by_user(hits, counts, k) for hits, counts in judged for k in (20, 100)]).mean(axis=0)


class Wanted:
    """The distinct items that each of the users `asked` went on to click."""

    def __init__(self, asked: Ints, users: Ints, items: Ints) -> None:
        self._asked, self._pairs = asked, PairSet(users, items)
        self.counts = self._pairs.counts(asked)

    def hits(self, lists: Ints) -> Bools:
        return self._pairs.contains(self._asked, lists)


class HeldOutSlates:
    """The held-out impressions that are judged, each with its own context. They are compared within `groups`."""

    def __init__(self, corpus: Corpus) -> None:
        whole, past = corpus.whole, corpus.past.snapshot
        requests, outcomes = whole.requests, whole.outcomes
        held = whole.outcomes_of(corpus.stand_ins if len(corpus.stand_ins) else corpus.held_out)
        held = held[outcomes.judged[held]]
        held_users, every = whole.users_of(held), len(held) // _MAX_IMPRESSIONS + 1
        slates = Slates.of(outcomes, held[np.isin(held_users, np.unique(held_users)[::every])])
        self._chunks = []
        for part in chunks(np.arange(len(slates)), 4 * _CHUNK):
            asked, rows = slates.requests[part], slates.rows(part)
            if len(corpus.stand_ins):  # The end of the past knows their outcomes.
                query = whole.query(asked)
            else:
                query = past.query_at_end(requests.users[asked], requests.times[asked], requests.context[asked])
            self._chunks.append((query, outcomes.items[rows], rows != ABSENT))
        owners = outcomes.requests[slates.outcomes]
        self.clicked = outcomes.clicked[slates.outcomes]
        self.groups = owners if len(owners) >= 2 * len(slates) else requests.users[owners]
        # Calibration is fitted on one half of the users and measured on the other.
        self.calibrating: Bools = np.unique(requests.users[owners], return_inverse=True)[1] % 2 == 1

    def scores(self, score: Callable[[Query, Ints], Floats]) -> Floats:
        return np.concatenate([score(query, items)[present] for query, items, present in self._chunks])
