"""What the services are told at start-up: by `recfunnel serve`, or by the Bento that holds them.

Addresses may hold passwords, so they come from the environment and not from the command line.
"""

import os
from pathlib import Path
from typing import Self

import bentoml
from pydantic import BaseModel, PositiveInt

from recfunnel.components.config.log import LOG_VARIABLE

REGISTRY_VARIABLE = "MLFLOW_TRACKING_URI"


class ServiceArguments(BaseModel):
    """`bundle` is served until a registry says otherwise. `project` tells apart those that share a home.

    `whole_at` is when the command checked the bundle, which spares each worker from reading it all again.
    """

    bundle: Path
    model_version: int
    refresh: str | None = None
    whole_at: float = 0
    project: str = "default"
    state: Path | None = None
    workers: PositiveInt = 1
    split: bool = False

    @classmethod
    def given(cls) -> Self:
        return bentoml.use_arguments(cls)

    @property
    def registry_uri(self) -> str | None:
        return os.environ.get(REGISTRY_VARIABLE) or None

    @property
    def log_url(self) -> str:
        return os.environ.get(LOG_VARIABLE) or f"sqlite:///{self.folder('log') / 'events.db'}"

    def folder(self, name: str) -> Path:
        """In the project's state if the Bento lies there, and otherwise in BentoML's home."""
        home = Path(os.environ.get("BENTOML_HOME") or "~/bentoml").expanduser().absolute()
        state = self.state or (home.parent if home.parent.name == ".recfunnel" else home / "recfunnel" / self.project)
        (state / name).mkdir(parents=True, exist_ok=True)
        return state / name
