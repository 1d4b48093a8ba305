import numpy as np
import pytest
import torch

from recfunnel.components.config.models import Learning
from recfunnel.components.errors import UserError
from recfunnel.components.learning.loop import Trainer, fit
from recfunnel.components.learning.weights import checkpoint


class Climb(torch.nn.Module):
    """A model and its course: one weight that every step pushes up."""

    def __init__(self, slope=1.0):
        super().__init__()
        self.height, self.slope = torch.nn.Parameter(torch.zeros(1)), slope

    def batches(self):
        return [np.zeros(1)] * 5

    def loss(self, batch):
        return -self.slope * self.height.sum()


def test_training_stops_early_and_ends_with_the_weights_that_validated_best(tmp_path):
    model, heights, scores = Climb(), [], iter([1, 3, 2, 2, 2, 2, 2])

    def validate():
        heights.append(model.height.item())
        return next(scores)

    with checkpoint(model, tmp_path) as best:
        assert fit(Trainer(model, Learning()), model, 100, validate, lambda *_: None, best) == 2
    assert model.height.item() == heights[1] < heights[2]


def test_a_loss_that_is_not_a_number_is_an_error_that_names_the_setting():
    model = Climb(slope=float("nan"))
    with pytest.raises(UserError, match="learning_rate"):
        Trainer(model, Learning()).epoch(model)
