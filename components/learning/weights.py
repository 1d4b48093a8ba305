"""Models on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from safetensors.torch import load_file, save_file
from torch import nn

from recfunnel.components.learning.embedding import LOADING

Model = TypeVar("Model", bound=nn.Module)


def save_weights(model: nn.Module, path: Path) -> None:
    # Through a new file, since a loaded model may still map the old one.
    draft = path.with_suffix(".draft")
    save_file(model.state_dict(), draft)
    draft.replace(path)


def load_weights(build: Callable[[], Model], path: Path) -> Model:
    token = LOADING.set(True)
    try:
        model = build()
    finally:
        LOADING.reset(token)
    model.load_state_dict(load_file(path), assign=True)
    return model.eval()
