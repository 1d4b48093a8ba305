"""Questions about one item, answered from the recall model's vectors."""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from recfunnel.components.arrays import Floats, Ints, chunks
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.recall.channels import present_user_vectors
from recfunnel.components.recall.retriever import Retriever
from recfunnel.components.recall.sources import directions

_TYPICAL_ITEMS = 512
_CHUNK = 4096


class Lookalikes:
    """What each question needs is computed when it is first asked."""

    def __init__(self, retriever: Retriever, snapshot: Snapshot) -> None:
        self._retriever, self._snapshot = retriever, snapshot

    def similar_items(self, item: int, count: int) -> Candidates:
        """i2i: other listed items, by cosine."""
        others = np.flatnonzero(self._snapshot.items.listed)
        return _best(others[others != item], self._directions @ self._directions[item], count, Channel.I2I)

    def audience(self, item: int, count: int, exclude: Exclude) -> Candidates:
        """i2u: the users who may be offered the item, by the log of their chance to choose it."""
        history = self._snapshot.histories
        users = np.arange(1, len(history))
        barred = history[users].excluded(np.full((len(users), 1), item, np.int32), exclude)[:, 0]
        scores = self._users @ self._retriever.vectors[item] - self._log_totals
        return _best(users[~barred], scores, count, Channel.GIVEN)

    @cached_property
    def _directions(self) -> Floats:
        return directions(self._retriever.vectors)

    @cached_property
    def _users(self) -> Floats:
        return present_user_vectors(self._retriever.model, self._snapshot)

    @cached_property
    def _log_totals(self) -> Floats:
        """Each user's log Σ e^score, estimated on a sample by popularity. Raw scores do not compare across users."""
        history, vectors = self._snapshot.histories, self._retriever.vectors
        counts = np.bincount(history.items[history.clicked], minlength=len(vectors)) + self._snapshot.items.listed
        shares = counts / counts.sum()
        typical = np.random.default_rng(0).choice(len(vectors), _TYPICAL_ITEMS, p=shares)
        log_counts = np.log(_TYPICAL_ITEMS * shares[typical])
        parts = chunks(np.arange(len(self._users)), _CHUNK)
        return np.concatenate(
            [logsumexp(self._users[rows] @ vectors[typical].T - log_counts, axis=1) for rows in parts]
        )


def _best(numbers: Ints, scores: Floats, count: int, channel: Channel) -> Candidates:
    return Candidates.recalled(numbers[None], scores[numbers][None], channel).best(count)
