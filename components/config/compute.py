"""What the models are trained on. docs/devices.md explains each setting."""

from typing import Annotated, Literal

from pydantic import Field

from recfunnel.components.config.section import Section

Device = Literal["cpu", "cuda"]


class ComputeSettings(Section):
    device: Device = "cpu"
    ranks: Annotated[int, Field(ge=1, le=64)] = 1
    machines: Annotated[int, Field(ge=1, le=64)] = 1
    address: Annotated[str, Field(pattern=r"^[\w.-]+$")] = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65_535)] = 29_500

    @property
    def is_distributed(self) -> bool:
        return self.ranks * self.machines > 1
