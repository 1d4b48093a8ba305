"""The item side of a model, computed once for the whole catalogue."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from recfunnel.components.arrays import Floats, chunks
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.snapshot import Snapshot

_CHUNK = 8192


class ItemSide(Protocol):
    def item_vectors(self, features: Bags, trends: Floats) -> Tensor: ...


@torch.inference_mode()
def catalog_vectors(model: ItemSide, snapshot: Snapshot, kind: DTypeLike = np.float32) -> Floats:
    """The vector of each item number, with the present trends."""
    features, trends = snapshot.items.features, snapshot.trends[-1]
    first = np.arange(1)
    vectors = np.empty((len(trends), model.item_vectors(features[first], trends[first]).shape[1]), kind)
    for items in chunks(np.arange(len(trends)), _CHUNK):
        vectors[items] = model.item_vectors(features[items], trends[items]).numpy()
    return vectors
