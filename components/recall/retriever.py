"""A recall model made ready to search."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch

from recfunnel.components.arrays import Floats, Ints, for_each_row
from recfunnel.components.candidates import Candidates, Channel, contains
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.learning.dots import dots
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.index import Index

_SAMPLE_USERS = 256
_NARROW = 2  # A filter that passes under this many times the items wanted is quicker without the index.


@dataclass(frozen=True)
class Retriever:
    """`vectors` has a row for every item number, whichever of them `index` holds.

    The items `changed` since the index was built are scored for every request.
    """

    model: FactorizationMachine
    vectors: Floats
    index: Index
    changed: Ints = field(default_factory=lambda: np.empty(0, np.int32))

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

    def search(self, query: Query, count: int, exclude: Exclude) -> Candidates:
        """What `find` does, best first."""
        return self.find(query, count, exclude).best()

    def find(self, query: Query, count: int, exclude: Exclude, channel: Channel = Channel.U2I) -> Candidates:
        """Each request's best `count` items that it may be given, or all of those if they are fewer."""
        users, only = user_vectors(self.model, query), query.only
        wanted = count + query.most_excluded(exclude) + len(self.changed)
        is_narrow = only and only.count <= _NARROW * wanted and channel == Channel.U2I
        items = for_each_row(only.numbers, len(query)) if only and is_narrow else self._nearest(users, wanted, query)
        # Scored again, since an index may round, and FAISS sums in an order that depends on the batch.
        return Candidates.recalled(query.allowed(items, exclude), dots(users, self.vectors, items), channel).top(count)

    def _nearest(self, users: Floats, count: int, query: Query) -> Ints:
        items = self.index.search(users, count, query.only)
        if not len(self.changed):
            return items
        changed = for_each_row(self.changed, len(users))
        return np.hstack([items * ~contains(changed, items), changed])


@torch.inference_mode()
def user_vectors(model: FactorizationMachine, query: Query) -> Floats:
    return query.once(model, lambda: model.user_vectors(query).numpy())
