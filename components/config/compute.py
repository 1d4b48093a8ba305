"""What the models are trained on."""

from typing import Literal

from recfunnel.components.config.section import Section

Device = Literal["cpu", "cuda"]


class ComputeSettings(Section):
    device: Device = "cpu"
