"""AdamW through torch's function. Its class imports torch's compiler, which takes a second and is noisy at exit."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, parameters: Sequence[nn.Parameter], decay: float) -> None:
        self._parameters, self._decay = parameters, decay
        self._states: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Moves the parameters that have a gradient, and clears it."""
        gradients: dict[Tensor, Tensor] = {each: each.grad for each in self._parameters if each.grad is not None}
        if not gradients:
            return
        means, squares, steps = map(list, zip(*map(self._state_of, gradients), strict=True))
        adamw(
            list(gradients),
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.98,
            lr=rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in gradients:
            parameter.grad = None

    def _state_of(self, parameter: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Made at first use, when the parameter is on the device that trains it."""
        if parameter not in self._states:
            self._states[parameter] = torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(())
        return self._states[parameter]
