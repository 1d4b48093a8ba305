"""The ways in which candidates are found, and their merging."""

import numpy as np

from recfunnel.components.arrays import Ints, offsets_of, padded
from recfunnel.components.candidates import Candidates, Channel, contains
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.crosses import REPEAT_DEPTH
from recfunnel.components.features.snapshot import Query
from recfunnel.components.recall.retriever import Retriever


def gather(retriever: Retriever, query: Query, count: int, exclude: Exclude, repeats: int) -> Candidates:
    """The `count` nearest items and, where they may come again, `repeats` of the user's own. In no order."""
    nearest = retriever.search(query, count, exclude)
    if exclude != "none":
        return nearest
    own = retriever.score(query, own_items(query, repeats), Channel.BUY_AGAIN)
    return nearest.without(contains(own.items, nearest.items)) + own


def own_items(query: Query, count: int) -> Ints:
    """The `count` listed items that each user clicked most, recent clicks counting for more. Best first."""
    history, snapshot = query.history, query.snapshot
    rows, events = history.events(REPEAT_DEPTH)
    kept = history.clicked[events] & snapshot.items.listed[history.items[events]]
    rows, events = rows[kept], events[kept]
    ages = np.maximum(query.now[rows] - history.times[events], 0)
    pairs, pair_of = np.unique(rows * len(snapshot.items) + history.items[events], return_inverse=True)
    rows, items = np.divmod(pairs, len(snapshot.items))
    order = np.lexsort([-np.bincount(pair_of, 1 / (snapshot.schema.ages[1] + ages)), rows])
    return padded(items[order].astype(np.int32), np.diff(offsets_of(rows, len(query))))[:, :count]
