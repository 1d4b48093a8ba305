"""What the models are trained on."""

from typing import Literal

from recfunnel.components.config.section import Section


class ComputeSettings(Section):
    device: Literal["cpu", "cuda"] = "cpu"
