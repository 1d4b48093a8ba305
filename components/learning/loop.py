"""The one training loop."""

import math
from collections.abc import Callable, Mapping
from typing import Protocol

import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Ints
from recfunnel.components.config.compute import Device
from recfunnel.components.config.models import Learning
from recfunnel.components.errors import UserError
from recfunnel.components.learning import ranks
from recfunnel.components.learning.adamw import AdamW
from recfunnel.components.learning.device import on
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.weights import Checkpoint

Progress = Callable[[int, Mapping[str, float]], None]

_WARM_UP_STEPS = 20
_CLEAR_FALL = 0.04
_SLOW_LEARNER = 4


class Course(Protocol):
    """What a model is to learn."""

    def batches(self) -> list[Ints]:
        """One epoch, freshly shuffled."""

    def loss(self, batch: Ints) -> Tensor: ...


class Trainer:
    """Adagrad for the embedding tables and AdamW for all else. With several ranks, each step is of them all."""

    def __init__(self, model: nn.Module, settings: Learning, device: Device = "cpu") -> None:
        self._model, self._settings, self._device = model, settings, device
        self._tables = [module for module in model.modules() if isinstance(module, Embedding)]
        sparse = {table.weight for table in self._tables}
        dense = self._dense = [parameter for parameter in model.parameters() if parameter not in sparse]
        self._optimizers = (
            AdamW([parameter for parameter in dense if parameter.dim() > 1], decay=0.05),
            AdamW([parameter for parameter in dense if parameter.dim() <= 1], decay=0.0),
        )
        self._steps = 0
        ranks.align(model)

    def epoch(self, course: Course, first_pace: float = 1.0, last_pace: float = 1.0) -> float:
        """One pass, with the learning rates scaled by a pace that moves in a line. Returns the mean loss."""
        batches, losses = ranks.agreed(course.batches), []
        with on(self._device, self._model.train()):
            for done, batch in enumerate(batches):
                if len(part := ranks.part_of(batch)):
                    loss = course.loss(part)
                    torch.autograd.backward(loss)
                    losses.append(loss.detach())  # Read at the end, so that no step waits for a GPU.
                ranks.sum_gradients(self._dense, self._tables)
                self._step(first_pace + (last_pace - first_pace) * done / len(batches))
        self._model.eval()
        total = ranks.total(sum(map(float, losses)))
        if not math.isfinite(total):
            raise UserError("Training diverged. Lower `learning_rate` or `embedding_rate` in the config.")
        return total / max(len(batches), 1)

    def cool_down(self, course: Course, epochs: int, pace: float = 1.0) -> float:
        """Train while the learning rates fall to zero."""
        losses = [self.epoch(course, pace * left / epochs, pace * (left - 1) / epochs) for left in range(epochs, 0, -1)]
        return losses[-1]

    def repeat(self, course: Course, epochs: int) -> float:
        """The schedule of a `fit` that took `epochs`."""
        cooling = max(epochs // 4, 1)
        for _ in range(epochs - cooling):
            self.epoch(course)
        return self.cool_down(course, cooling)

    def _step(self, pace: float) -> None:
        settings = self._settings
        self._steps += 1
        for optimizer in self._optimizers:
            optimizer.step(settings.learning_rate * pace * min(self._steps / _WARM_UP_STEPS, 1))
        for table in self._tables:
            table.step(settings.embedding_rate * pace, settings.damping, settings.embedding_decay)


def fit(
    trainer: Trainer,
    course: Course,
    limit: int,
    validate: Callable[[], float],
    progress: Progress,
    best: Checkpoint,
    noise: float = 0.0,
) -> int:
    """Train at full pace while validation improves, then cool down from the best epoch.

    The model ends with the best weights seen, in at most `limit` epochs. Returns the epochs they took.
    A model that was still gaining after several epochs gains less in one than validation's `noise`, which is a
    share of the score. For it, a later epoch that is within the noise of the top counts as the better one.
    """
    top, best_epochs = -math.inf, 0

    def judge(step: int, epochs: int, loss: float) -> float:
        nonlocal top, best_epochs
        with torch.inference_mode():
            score = ranks.agreed(validate)
        progress(step, {"loss": loss, "validation": score})
        if score > top - noise * abs(score) * (best_epochs >= _SLOW_LEARNER):
            top, best_epochs = max(top, score), epochs
            best.keep()
        return score

    epoch = 0
    for epoch in range(1, limit - max(limit // 4, 1) + 1):
        score = judge(epoch, epoch, trainer.epoch(course))
        if epoch - best_epochs > max(best_epochs // 2, 2) or top - score > _CLEAR_FALL * abs(top):
            break
    best.restore()
    cooling = max(best_epochs // 3, 1)
    judge(epoch + cooling, best_epochs + cooling, trainer.cool_down(course, cooling))
    best.restore()
    return best_epochs
