"""Models on disk."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from safetensors.torch import load_file, save_file
from torch import nn

from recfunnel.components.learning.embedding import LOADING


def save_weights(model: nn.Module, path: Path) -> None:
    # Through a new file, since a loaded model may still map the old one.
    draft = path.with_suffix(".draft")
    save_file(model.state_dict(), draft)
    draft.replace(path)


def load_weights[Model: nn.Module](build: Callable[[], Model], path: Path) -> Model:
    token = LOADING.set(True)
    try:
        model = build()
    finally:
        LOADING.reset(token)
    model.load_state_dict(load_file(path), assign=True)
    return model.eval()


@dataclass(frozen=True)
class Checkpoint:
    """Weights to go back to. They wait in a file, since a copy in memory would double a model's size."""

    model: nn.Module
    file: IO[bytes]

    def keep(self) -> None:
        self._transfer(self.file.write)

    def restore(self) -> None:
        """If none were kept, the model stays as it is."""
        self._transfer(self.file.readinto)  # type: ignore[attr-defined]

    def _transfer(self, move: Callable[[memoryview], object]) -> None:
        self.file.seek(0)
        for weights in self.model.state_dict().values():
            move(weights.view(-1).numpy().data)


@contextmanager
def checkpoint(model: nn.Module, folder: Path) -> Iterator[Checkpoint]:
    """The file has no name, so a kill leaves nothing in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Checkpoint(model, file)
