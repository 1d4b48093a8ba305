"""Teaching the factorization machine from clicks."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from torch import Tensor

from recfunnel.components.arrays import Ints
from recfunnel.components.config import Config
from recfunnel.components.knobs import K
from recfunnel.components.learning.layers import tensor
from recfunnel.components.learning.losses import sampled_softmax
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.sampling.contrast import contrast
from recfunnel.components.sampling.positives import blur
from recfunnel.components.sampling.samples import Samples, shuffled_batches


@dataclass(frozen=True)
class RecallCourse:
    """Each click against a pool of random items."""

    model: FactorizationMachine
    samples: Samples
    config: Config
    rng: Generator

    def batches(self) -> list[Ints]:
        return shuffled_batches(np.arange(len(self.samples.positives)), self.rng, largest=K("rbatch", 1024))

    def loss(self, batch: Ints) -> Tensor:
        samples, config = self.samples, self.config
        query = blur(samples.timeline.query(samples.positives.requests[batch]), self.rng)
        positives, weights = samples.positives.draw(batch, self.rng)
        pool = samples.popularity.draw(config.sampling.negatives, self.rng)
        users = self.model.user_vectors(query)
        scores = contrast(users, self.model.items, query, positives, pool, config.serving.exclude)
        return sampled_softmax(scores.positives, scores.negatives, tensor(weights))
