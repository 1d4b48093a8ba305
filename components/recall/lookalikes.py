"""Questions about one item, answered by a scan of the recall model's vectors."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from recfunnel.components.arrays import Bools, Floats, Ints, chunks
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.kernels import kernel
from recfunnel.components.live.queries import live_query
from recfunnel.components.live.state import LiveState
from recfunnel.components.recall.audience import audience_vectors, log_chances
from recfunnel.components.recall.sources import directions
from recfunnel.components.request import Request
from recfunnel.components.selection import Selection

_SPARE_USERS = 16  # Some of the likeliest have clicked the item already.


class Lookalikes:
    def __init__(self, live: LiveState) -> None:
        self._live = live

    def similar_items(self, item: int, count: int, only: Selection | None) -> Candidates:
        """i2i: other listed items, by cosine."""
        vectors, passed = self._vectors, only.mask if only else self._live.snapshot.items.listed
        cosines = np.full(len(vectors), -np.inf, np.float32)
        _fill_cosines(vectors, directions(vectors[[item]])[0], passed, cosines)
        cosines[item] = -np.inf
        others = _leaders(cosines, count)
        return Candidates.recalled(others[None], cosines[others][None], Channel.I2I).best(count)

    def audience(self, item: int, count: int) -> dict[str, float]:
        """i2u: the users who may be offered the item, by the log of their chance to choose it."""
        snapshot, exclude = self._live.snapshot, self._live.catalog.bundle.config.serving.exclude
        scores = log_chances(self._audience, self._vectors[item])
        chosen: dict[str, float] = {}
        for users in _best_first(scores, count + _SPARE_USERS):
            user_ids = snapshot.users.vocabulary.ids(users)
            news = self._live.news(user_ids, exclude)
            query = live_query(snapshot, list(map(Request, user_ids)), news)
            offered = query.allowed(np.full((len(users), 1), item, np.int32), exclude)[:, 0]
            for place in np.flatnonzero(offered).tolist():
                # Number 0, and that of a user who has left the data, have an empty id.
                if user_ids[place] and not ((each := news.get(user_ids[place])) and each.forgotten):
                    chosen[user_ids[place]] = float(scores[users[place]])
                if len(chosen) == count:
                    return chosen
        return chosen

    @property
    def _vectors(self) -> Floats:
        return self._live.catalog.bundle.recaller.retriever.vectors

    @cached_property
    def _audience(self) -> Floats:
        bundle = self._live.catalog.bundle
        stored = bundle.audience_vectors
        return audience_vectors(bundle.recaller.retriever, bundle.snapshot) if stored is None else stored


def _leaders(scores: Floats, count: int) -> Ints:
    """The places of the best `count` finite scores, and of any that tie with the last of them."""
    bar = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    return np.flatnonzero((scores >= bar) & (scores > -np.inf))


def _best_first(scores: Floats, size: int) -> Iterator[Ints]:
    """All places, in parts of `size`. Only as many are sorted as are taken."""
    taken, depth = 0, size
    while taken < len(places := _leaders(scores, depth + taken)):
        yield from chunks(places[np.argsort(-scores[places], kind="stable")][taken:], size)
        taken, depth = len(places), 8 * depth


@kernel
def _fill_cosines(vectors: Floats, direction: Floats, passed: Bools, cosines: Floats) -> None:
    for item in range(len(vectors)):
        if passed[item]:
            product, square = np.float32(0), np.float32(0)
            for k in range(len(direction)):
                product += vectors[item, k + 1] * direction[k]
                square += vectors[item, k + 1] * vectors[item, k + 1]
            cosines[item] = product / (np.sqrt(square) + np.float32(1e-12))
