"""One side's network."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from recfunnel.components.config.models import StudentSettings
from recfunnel.components.learning.layers import SqueezeExcite, mlp

_HIDDEN = (128, 64)


class Tower(nn.Module):
    """Fields, [rows, fields, width], to vectors, [rows, outputs].

    A gate weighs the fields first. Shortcuts join every hidden layer into the last, or feed the fields
    `chosen` into every layer.
    """

    def __init__(
        self, fields: int, width: int, outputs: int, settings: StudentSettings, chosen: list[int], silent: bool
    ) -> None:
        super().__init__()
        self._joins_hidden = settings.shortcuts == "hidden"
        self._chosen = chosen if settings.shortcuts == "fields" else []
        fed = len(self._chosen) * width
        self.gate = None if settings.gate == "none" else SqueezeExcite(fields, settings.gate)
        self.hidden = nn.ModuleList([nn.Linear(fields * width, _HIDDEN[0])])
        self.hidden.extend(nn.Linear(inputs + fed, size) for inputs, size in pairwise(_HIDDEN))
        self.last = mlp((sum(_HIDDEN) if self._joins_hidden else _HIDDEN[-1]) + fed, outputs, silent=silent)

    def forward(self, fields: Tensor) -> Tensor:
        if self.gate:
            fields = fields * self.gate(fields)
        fed = [fields[:, self._chosen].flatten(1)] if self._chosen else []
        inputs, layers = fields.flatten(1), []
        for layer in self.hidden:
            layers.append(layer(inputs).relu())
            inputs = torch.cat([layers[-1], *fed], dim=1)
        vectors: Tensor = self.last(torch.cat(layers, dim=1) if self._joins_hidden else inputs)
        return vectors
