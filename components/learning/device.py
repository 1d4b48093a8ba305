"""Where an epoch runs. Outside one, every model is on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from recfunnel.components.config.compute import Device
from recfunnel.components.errors import UserError

_CURRENT: ContextVar[Device] = ContextVar("device", default="cpu")


def require(device: Device) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError(
            f'compute.device is "cuda", but torch {torch.__version__} finds no GPU on this machine. '
            'It needs a driver and a CUDA build of torch. Install them, or set it to "cpu".'
        )


@contextmanager
def on(device: Device, *models: nn.Module) -> Iterator[None]:
    """Within the block, `models` are on `device`, and `placed` puts their inputs there."""
    token = _CURRENT.set(device)
    try:
        for model in models:
            model.to(device)
        yield
    except torch.OutOfMemoryError as error:
        raise UserError('The GPU is out of memory. Lower `width`, or set compute.device to "cpu".') from error
    finally:
        _CURRENT.reset(token)
        for model in models:
            model.cpu()


def placed(values: NDArray[Any]) -> Tensor:
    host, device = torch.from_numpy(values), _CURRENT.get()
    return host if device == "cpu" else host.to(device, non_blocking=True)
