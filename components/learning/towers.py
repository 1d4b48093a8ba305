"""Models whose score is a dot product, with the item side computed once."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints, chunks
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.learning.dots import trainable_dots

_CHUNK = 8192


class TwoTower(nn.Module, ABC):
    @abstractmethod
    def user_vectors(self, query: Query) -> Tensor:
        """[requests, width]"""

    @abstractmethod
    def item_vectors(self, features: Bags, trends: Floats) -> Tensor:
        """[items, width]"""


@torch.inference_mode()
def catalog_vectors(model: TwoTower, snapshot: Snapshot) -> Floats:
    """The vector of each item number, with the present trends."""
    features, trends = snapshot.items.features, snapshot.trends[-1]
    parts = [
        model.item_vectors(features[items], trends[items]) for items in chunks(np.arange(len(trends)), _CHUNK)
    ]
    return torch.cat(parts).numpy()


def present_scores(model: TwoTower, query: Query, items: Ints) -> Tensor:
    """Each request's scores for its own row of `items`, with the present trends."""
    distinct, places = np.unique(items, return_inverse=True)
    vectors = model.item_vectors(query.catalog[distinct], query.snapshot.trends[-1, distinct])
    return trainable_dots(model.user_vectors(query), vectors, places)
