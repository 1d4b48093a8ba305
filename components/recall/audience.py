"""Every user as a vector, for asking who wants an item."""

import numpy as np
import torch

from recfunnel.components.arrays import Floats, chunks
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.recall.retriever import Retriever, user_vectors

_TYPICAL_ITEMS = 512
_CHUNK = 1024


def audience_vectors(retriever: Retriever, snapshot: Snapshot) -> Floats:
    """Each user number's recall vector, with -log Σ e^score over the items in place of its leading 1.

    Raw scores do not compare across users. The sum is estimated on a sample by popularity.
    """
    history, count = snapshot.histories, len(snapshot.items.table) + 1  # Without upserted items.
    counts = np.bincount(history.items[history.clicked], minlength=count) + (np.arange(count) > 0)
    shares = counts / counts.sum()
    typical = np.random.default_rng(0).choice(count, _TYPICAL_ITEMS, p=shares)
    items = torch.from_numpy(retriever.vectors[typical])
    items[:, 0] -= torch.from_numpy(np.log(_TYPICAL_ITEMS * shares[typical]))

    vectors = np.empty((len(snapshot.users), items.shape[1]), np.float32)
    for users in chunks(np.arange(len(vectors)), _CHUNK):
        part = user_vectors(retriever.model, snapshot.query_at_end(users, np.full(len(users), snapshot.end)))
        vectors[users] = part
        vectors[users, 0] = -(torch.from_numpy(part) @ items.T).logsumexp(dim=1).numpy()
    return vectors


def log_chances(audience: Floats, item: Floats) -> Floats:
    """For each user, the log of the chance that they choose the item with this recall vector."""
    chances: Floats = audience @ np.append(np.float32(1), item[1:]) + item[0]
    return chances
