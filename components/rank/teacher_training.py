"""Teaching the teacher from clicks, with one pass of the encoder for many requests."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.config import Config
from recfunnel.components.features.crosses import REPEAT_DEPTH, SHOWN
from recfunnel.components.features.history import RECENT_CLICKS
from recfunnel.components.features.snapshot import Query
from recfunnel.components.learning import ranks
from recfunnel.components.learning.device import placed
from recfunnel.components.learning.layers import tensor
from recfunnel.components.learning.losses import MASKED, sampled_softmax
from recfunnel.components.rank.stream import ClickStream
from recfunnel.components.rank.teacher import Teacher
from recfunnel.components.sampling.blur import GAP_SHARE, blur
from recfunnel.components.sampling.contrast import contrast
from recfunnel.components.sampling.negatives import Pool
from recfunnel.components.sampling.samples import Samples, shuffled_batches

_ROWS = 48
_HEAD_REQUESTS = 256
_LIKELY_NEGATIVES = 24
_OWN_NEGATIVES = 32
_DOT_WEIGHT = 0.15  # Where the whole score learns too, so that repeats are left to the crosses.


class TeacherCourse:
    """The dot product learns against a shared pool, which is cheap.

    The whole score learns on a part of the batch, against the candidates that it will meet when served:
    those that a dot product rates highly, and the user's own items where they may come again.
    """

    def __init__(self, model: Teacher, samples: Samples, config: Config, rng: Generator) -> None:
        self._model, self._samples, self._config, self._rng = model, samples, config, rng
        self._stream = ClickStream(samples)
        exclude = config.serving.exclude
        self._has_repeats = exclude == "none" or (
            exclude == "clicked" and samples.timeline.snapshot.schema.has_impressions
        )

    def batches(self) -> list[Ints]:
        windows = self._stream.windows(int(self._rng.integers(RECENT_CLICKS)))
        return shuffled_batches(windows, self._rng, largest=_ROWS, smallest=2)

    def loss(self, batch: Ints) -> Tensor:
        model, samples, rng = self._model, self._samples, self._rng
        tokens, chosen, places = self._stream.read(batch)
        tokens.gaps[rng.random(tokens.gaps.shape) < GAP_SHARE] = np.nan
        query = blur(samples.timeline.query(samples.positives.requests[chosen]), rng)
        states = model.encode(tokens, query.catalog).flatten(0, 1).index_select(0, placed(places))
        users = model.user_vectors(query, states)

        positives, weights = samples.positives.draw(chosen, rng)
        pool = samples.popularity.draw(self._config.sampling.negatives, rng)
        scores = contrast(users, model.items, query, positives, pool, self._config.serving.exclude)
        rows = rng.permutation(len(query))[: _HEAD_REQUESTS // ranks.count() or 1]
        asking, pooled = users[placed(rows)], scores.negatives.detach()[placed(rows)]
        whole_loss = self._whole_loss(asking, query[rows], positives[rows], weights[rows], pool, pooled)
        weights[rows] *= _DOT_WEIGHT
        return whole_loss + sampled_softmax(scores.positives, scores.negatives, tensor(weights))

    def _whole_loss(
        self, users: Tensor, query: Query, positives: Ints, weights: Floats, pool: Pool, pooled: Tensor
    ) -> Tensor:
        """Each negative is weighted by 1 / its expected count, so together they stand for the catalogue."""
        if self._has_repeats:
            pooled = pooled + MASKED * placed(query.history.excluded_of_shared(pool.items, "shown"))
        log_shares = pooled.log_softmax(dim=1)
        columns = torch.multinomial(log_shares.exp(), _LIKELY_NEGATIVES, replacement=True)
        log_counts = (
            log_shares.gather(1, columns) + tensor(pool.log_chances(pool.items))[columns] + np.log(_LIKELY_NEGATIVES)
        )
        log_counts.masked_fill_(pooled.gather(1, columns) < MASKED / 2, -MASKED)
        own = self._draw_own(query)

        items = np.hstack([positives, pool.items[columns.numpy(force=True)], own])
        crosses = query.crosses(items)
        if self._has_repeats:
            depths = np.clip(query.history.ends - query.history.starts, 1, REPEAT_DEPTH)[:, None]
            expected = crosses.shared[:, -_OWN_NEGATIVES:, 0, SHOWN].clip(min=1) * _OWN_NEGATIVES / depths
            unfit = (own == 0) | query.history.excluded(own, self._config.serving.exclude)
            unfit |= (own[:, :, None] == positives[:, None]).any(axis=2)
            log_counts = torch.cat([log_counts, tensor(np.where(unfit, -MASKED, np.log(expected)))], dim=1)
        scores = self._model.score(users, query, items, crosses)
        first = positives.shape[1]
        return sampled_softmax(scores[:, :first], scores[:, first:] - log_counts, tensor(weights))

    def _draw_own(self, query: Query) -> Ints:
        """The items of random past events; item 0 for a user who has none."""
        history = query.history
        depths = np.minimum(history.ends - history.starts, REPEAT_DEPTH)[:, None]
        back = (self._rng.random((len(query), _OWN_NEGATIVES * self._has_repeats)) * depths).astype(np.int64)
        own: Ints = history.items[history.ends[:, None] - 1 - back] * (depths > 0)
        return own
