"""What the services are told at start-up: by `recfunnel serve`, or by the Bento that holds them."""

from pathlib import Path
from typing import Self

import bentoml
from pydantic import BaseModel


class ServiceArguments(BaseModel):
    bundle: Path
    model_version: int

    @classmethod
    def given(cls) -> Self:
        return bentoml.use_arguments(cls)
