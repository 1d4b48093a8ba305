"""Scores a batch's positives and its shared negatives with a dot-product model."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recfunnel.components.arrays import Ints
from recfunnel.components.config.serving import Exclude
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.device import placed
from recfunnel.components.learning.dots import trainable_dots
from recfunnel.components.learning.factors import ItemFactors
from recfunnel.components.learning.losses import MASKED
from recfunnel.components.sampling.negatives import Pool


@dataclass(frozen=True)
class Contrast:
    """`negatives` is [requests, pool], less the log chances (logQ).

    So their log-sum-exp estimates that of the whole catalogue, and popularity stays in the score.
    """

    positives: Tensor
    negatives: Tensor


def contrast(
    users: Tensor, factors: ItemFactors, query: Query, positives: Ints, pool: Pool, exclude: Exclude
) -> Contrast:
    """An item is no negative for a request that clicked it, or that could not have been offered it."""
    masked = query.history.excluded_of_shared(pool.items, exclude)
    columns = pool.items.searchsorted(positives).clip(max=len(pool.items) - 1)
    rows, slots = np.nonzero(pool.items[columns] == positives)
    masked[rows, columns[rows, slots]] = True

    by_period = factors.trend_terms(query.snapshot.trends.take(pool.items, axis=1))
    by_period = by_period - placed(pool.log_chances(pool.items))
    offsets = by_period.index_select(0, placed(query.periods))
    # Past autograd, since a constant needs no gradient and the array is large.
    offsets.data.add_(placed(masked.view(np.uint8)), alpha=MASKED)
    negatives = torch.addmm(offsets, users, factors.forward(query.catalog[pool.items]).T)
    return Contrast(dot_scores(users, factors, query, positives), negatives)


def dot_scores(users: Tensor, factors: ItemFactors, query: Query, items: Ints) -> Tensor:
    """Each request's scores for its own row of `items`."""
    distinct, places = np.unique(items, return_inverse=True)
    vectors = factors.forward(query.catalog[distinct])
    return trainable_dots(users, vectors, places) + factors.trend_terms(query.trends(items))
