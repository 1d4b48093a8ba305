"""A recall model made ready to search."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.learning.dots import dots
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.index import Index

_SAMPLE_USERS = 256


@dataclass(frozen=True)
class Retriever:
    """`vectors` has a row for every item number, whichever of them `index` holds."""

    model: FactorizationMachine
    vectors: Floats
    index: Index

    @classmethod
    def build(
        cls, model: FactorizationMachine, snapshot: Snapshot, exact_up_to: int, items: Ints | None = None
    ) -> Self:
        """An index of `items`, or of all that are listed."""
        vectors = catalog_vectors(model, snapshot)
        items = np.flatnonzero(snapshot.items.listed) if items is None else items
        users = user_vectors(model, snapshot.sample_query(_SAMPLE_USERS))
        return cls(model, vectors, Index.build(vectors, items, users, exact_up_to))

    def score(self, query: Query, items: Ints, channel: Channel = Channel.GIVEN) -> Candidates:
        return Candidates.recalled(items, dots(user_vectors(self.model, query), self.vectors, items), channel)

    def search(self, query: Query, count: int, exclude: Exclude, channel: Channel = Channel.U2I) -> Candidates:
        """Each request's best `count` items that the rule allows, or all of those if they are fewer."""
        users, history = user_vectors(self.model, query), query.history
        spare = 0 if exclude == "none" else int((history.ends - history.starts).max())
        items = self.index.search(users, count + spare)
        # Scored again, since an index may round, and FAISS sums in an order that depends on the batch.
        found = Candidates.recalled(items, dots(users, self.vectors, items), channel)
        return found.without(history.excluded(items, exclude)).best(count)


@torch.inference_mode()
def user_vectors(model: FactorizationMachine, query: Query) -> Floats:
    return model.user_vectors(query).numpy()
