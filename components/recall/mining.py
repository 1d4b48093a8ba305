"""Rounds of hard negatives, mined with the last model through FAISS."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from recfunnel.components.arrays import Ints, chunks
from recfunnel.components.learning.device import placed
from recfunnel.components.learning.dots import trainable_dots
from recfunnel.components.learning.layers import tensor
from recfunnel.components.learning.losses import listwise
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.retriever import Retriever
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.sampling.rules import KnownPositives
from recfunnel.components.sampling.samples import shuffled_batches
from recfunnel.components.splitting import IN_PROCESS, Workers
from recfunnel.components.splitting.models import Asked, Models

_BATCH = 256
_LIST_WEIGHT, _CLICK_WEIGHT = 4.0, 0.5  # A list's soft labels are far less noisy than one click.
_FIRST_RANK, _LAST_RANK = 101, 500
_SMALL_CATALOG = 5000
_EASY_PER_HARD = 100


@dataclass(frozen=True)
class LabelledCourse:
    """The ranker's softmax over the mined candidates, plus the ordinary loss on as many clicks."""

    ordinary: RecallCourse
    lists: LabelledLists

    def batches(self) -> list[Ints]:
        return shuffled_batches(np.arange(len(self.lists)), self.ordinary.rng, _BATCH)

    def loss(self, batch: Ints) -> Tensor:
        ordinary, model, items = self.ordinary, self.ordinary.model, self.lists.items[batch]
        query = self.lists.query(ordinary.samples.timeline.snapshot, batch)
        features, trends, places = query.distinct(items)
        scores = trainable_dots(model.user_vectors(query), model.item_vectors(features, trends), places)
        mined = listwise(scores, tensor(self.lists.relevance[batch]), placed(items > 0))
        clicks = ordinary.rng.integers(len(ordinary.samples.positives), size=len(batch))
        return _LIST_WEIGHT * mined + _CLICK_WEIGHT * ordinary.loss(clicks)


class RanksCourse:
    """The ordinary loss on `count` of the requests, with plain negatives from the middle ranks mixed in.

    Higher ranks hold too many items that the user would like, and lower ones teach nothing.
    """

    def __init__(self, ordinary: RecallCourse, retriever: Retriever, count: int, workers: Workers = IN_PROCESS) -> None:
        self._ordinary, samples, rng = ordinary, ordinary.samples, ordinary.rng
        self.chosen = rng.permutation(len(samples.positives))[:count]
        scale = min(len(retriever.index) / _SMALL_CATALOG, 1)
        first, last = int((_FIRST_RANK - 1) * scale), max(int(_LAST_RANK * scale), 1)
        hard = max(ordinary.config.sampling.negatives // _EASY_PER_HARD, 1)
        timeline, requests = samples.timeline, samples.positives.requests[self.chosen]
        parts = (
            (Asked.of(timeline.query(some)), last, rng.integers(first, last, (len(some), hard)))
            for some in chunks(requests, _BATCH)
        )
        models = Models(timeline.snapshot, Recaller(ordinary.config, retriever, {}))
        drawn = np.vstack(list(workers.map(_at_ranks, models, parts)))
        self.negatives = KnownPositives(timeline).removed(timeline.requests.users[requests], drawn)

    def batches(self) -> list[Ints]:
        return shuffled_batches(np.arange(len(self.chosen)), self._ordinary.rng, _BATCH)

    def loss(self, batch: Ints) -> Tensor:
        return self._ordinary.loss(self.chosen[batch], self.negatives[batch])


def _at_ranks(models: Models, part: tuple[Asked, int, Ints]) -> Ints:
    asked, depth, ranks = part
    found = models.recaller.retriever.search(asked.query(models.snapshot), depth, "none")
    return np.take_along_axis(found.items, ranks, axis=1)
