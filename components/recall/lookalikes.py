"""Questions about one item, answered from the recall model's vectors."""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from recfunnel.components.arrays import Floats, Ints, chunks
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.live.queries import live_query
from recfunnel.components.live.state import LiveState
from recfunnel.components.recall.channels import present_user_vectors
from recfunnel.components.recall.sources import directions
from recfunnel.components.request import Request
from recfunnel.components.selection import Selection

_TYPICAL_ITEMS = 512
_CHUNK = 4096
_USERS_AT_ONCE = 128


class Lookalikes:
    """What each question needs is computed when it is first asked."""

    def __init__(self, live: LiveState) -> None:
        self._live, self._lengths_of = live, (np.empty(0, np.int32), np.empty(0, np.float32))

    def similar_items(self, item: int, count: int, only: Selection | None) -> Candidates:
        """i2i: other listed items, by cosine."""
        vectors = self._vectors
        others = only.numbers if only else np.flatnonzero(self._live.snapshot.items.listed)
        cosines = vectors @ np.append(np.float32(0), directions(vectors[[item]])) / self._lengths()
        others = others[others != item]
        return Candidates.recalled(others[None], cosines[others][None], Channel.I2I).best(count)

    def audience(self, item: int, count: int) -> dict[str, float]:
        """i2u: the users who may be offered the item, by the log of their chance to choose it."""
        snapshot, exclude = self._live.snapshot, self._live.catalog.bundle.config.serving.exclude
        scores = self._users @ self._vectors[item] - self._log_totals
        chosen: dict[str, float] = {}
        for users in chunks(np.argsort(-scores), _USERS_AT_ONCE):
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

    def prepare_like(self, other: "Lookalikes") -> None:
        if "_log_totals" in vars(other):
            _ = self._log_totals

    @property
    def _vectors(self) -> Floats:
        return self._live.catalog.bundle.recaller.retriever.vectors

    def _lengths(self) -> Floats:
        changed = self._live.catalog.bundle.recaller.retriever.changed  # A new array after each upsert.
        if self._lengths_of[0] is not changed:
            latent = self._vectors[:, 1:]
            self._lengths_of = changed, np.sqrt(np.einsum("ij,ij->i", latent, latent)) + 1e-12
        return self._lengths_of[1]

    @cached_property
    def _users(self) -> Floats:
        return present_user_vectors(self._live.catalog.bundle.recaller.retriever.model, self._live.snapshot)

    @cached_property
    def _log_totals(self) -> Floats:
        """Each user's log Σ e^score, estimated on a sample by popularity. Raw scores do not compare across users."""
        history, vectors = self._live.snapshot.histories, self._vectors
        count = len(self._live.snapshot.items.table) + 1  # Without upserted ones, so that all workers agree.
        counts: Ints = np.bincount(history.items[history.clicked], minlength=count) + (np.arange(count) > 0)
        shares = counts / counts.sum()
        typical = np.random.default_rng(0).choice(count, _TYPICAL_ITEMS, p=shares)
        log_counts = np.log(_TYPICAL_ITEMS * shares[typical])
        parts = chunks(np.arange(len(self._users)), _CHUNK)
        return np.concatenate(
            [logsumexp(self._users[rows] @ vectors[typical].T - log_counts, axis=1) for rows in parts]
        )
