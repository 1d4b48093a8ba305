"""A recall model made ready to search."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.learning.dots import dots
from recfunnel.components.learning.towers import TwoTower, catalog_vectors
from recfunnel.components.recall.index import Index

_SAMPLE_USERS = 256


@dataclass(frozen=True)
class Retriever:
    model: TwoTower
    vectors: Floats
    index: Index

    @classmethod
    def build(cls, model: TwoTower, snapshot: Snapshot, exact_up_to: int) -> Self:
        vectors, items = catalog_vectors(model, snapshot), np.flatnonzero(snapshot.items.listed)
        if len(items) <= exact_up_to:
            return cls(model, vectors, Index.exact(vectors, items))
        users = _user_vectors(model, snapshot.sample_query(_SAMPLE_USERS))
        return cls(model, vectors, Index.approximate(vectors, items, users))

    def score(self, query: Query, items: Ints, channel: Channel = Channel.GIVEN) -> Candidates:
        return Candidates.recalled(
            items, dots(_user_vectors(self.model, query), self.vectors, items), channel
        )

    def search(self, query: Query, count: int, exclude: Exclude) -> Candidates:
        """Each request's best `count` items that the rule allows, or all of those if they are fewer."""
        users, history = _user_vectors(self.model, query), query.history
        spare = 0 if exclude == "none" else int((history.ends - history.starts).max())
        items = self.index.search(users, count + spare)
        # Scored again, since an index may round, and FAISS sums in an order that depends on the batch.
        found = Candidates.recalled(items, dots(users, self.vectors, items), Channel.U2I)
        return found.without(history.excluded(items, exclude)).best(count)


@torch.inference_mode()
def _user_vectors(model: TwoTower, query: Query) -> Floats:
    return model.user_vectors(query).numpy()
