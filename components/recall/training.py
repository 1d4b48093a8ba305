"""Teaching the factorization machine from clicks."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from recfunnel.components.arrays import Ints
from recfunnel.components.config import Config
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning.layers import tensor
from recfunnel.components.learning.losses import MASKED, pairwise, sampled_softmax
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.sampling.blur import blur
from recfunnel.components.sampling.contrast import contrast, dot_scores
from recfunnel.components.sampling.negatives import Pool
from recfunnel.components.sampling.positives import keep_chances
from recfunnel.components.sampling.rules import KnownPositives, rules_of
from recfunnel.components.sampling.samples import Samples, shuffled_batches

_PAIRS_PER_POSITIVE = 16


class RecallCourse:
    """Each click against a pool of random items, and against whatever hard negatives are chosen."""

    def __init__(self, model: FactorizationMachine, samples: Samples, config: Config, rng: Generator) -> None:
        self.model, self.samples, self.config, self.rng = model, samples, config, rng
        self._rules = rules_of(samples.timeline, config)
        self._known = KnownPositives(samples.timeline) if self._rules else None

    def batches(self) -> list[Ints]:
        return shuffled_batches(np.arange(len(self.samples.positives)), self.rng, largest=1024)

    def loss(self, batch: Ints, mined: Ints | None = None) -> Tensor:
        samples, sampling, rng = self.samples, self.config.sampling, self.rng
        query = blur(samples.timeline.query(samples.positives.requests[batch]), rng)
        positives, weights = samples.positives.draw(batch, rng)
        if sampling.thinning:
            chances = keep_chances(samples.popularity.click_shares[positives], sampling.thinning)
            weights *= rng.random(weights.shape) < chances
        popularity = samples.popularity
        pool = popularity.in_batch(positives) if sampling.in_batch else popularity.draw(sampling.negatives, rng)

        users = self.model.user_vectors(query)
        scores = contrast(users, self.model.items, query, positives, pool, self.config.serving.exclude)
        hard = [*self._by_rule(batch, positives), *self._hardest(users, query, positives)]
        hard += [] if mined is None else [mined]
        extra = [self._as_negatives(users, query, items, pool) for items in hard]

        settings = self.config.recall
        if settings.loss == "softmax":
            negatives = torch.cat([scores.negatives, *extra], dim=1) if extra else scores.negatives
            return sampled_softmax(scores.positives, negatives, tensor(weights))
        columns = torch.randint(len(pool.items), (len(batch), _PAIRS_PER_POSITIVE)).to(users.device)
        negatives = torch.cat([scores.negatives.gather(1, columns), *extra], dim=1)
        # Corrected like the negatives, or the score would lose the popularity that they were drawn by.
        corrected = scores.positives - tensor(pool.log_chances(positives))
        return pairwise(corrected, negatives, tensor(weights), settings.loss, settings.margin)

    def _by_rule(self, batch: Ints, positives: Ints) -> list[Ints]:
        if self._known is None:
            return []
        users = self.samples.timeline.requests.users[self.samples.positives.requests[batch]]
        return [self._known.removed(users, rule(users, positives[:, 0], self.rng)) for rule in self._rules]

    @torch.no_grad()
    def _hardest(self, users: Tensor, query: Query, positives: Ints) -> list[Ints]:
        """The other requests' positives that the model rates highest for each request."""
        if not (count := self.config.sampling.hardest):
            return []
        pool = self.samples.popularity.in_batch(positives)
        others = contrast(users, self.model.items, query, positives, pool, self.config.serving.exclude).negatives
        best = (others + tensor(pool.log_chances(pool.items))).topk(min(count, len(pool.items)), dim=1)
        return [pool.items[best.indices.numpy(force=True)] * (best.values.numpy(force=True) > MASKED / 2)]

    def _as_negatives(self, users: Tensor, query: Query, items: Ints, pool: Pool) -> Tensor:
        """Each counts as it would had the pool drawn it."""
        corrections = np.where(items > 0, -pool.log_chances(items), MASKED)
        return dot_scores(users, self.model.items, query, items) + tensor(corrections)
