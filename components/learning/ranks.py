"""Several processes that train one model. Each runs the whole step, and takes a part of every batch.

The losses are sums, so the parts' gradients add up to the batch's, and every rank makes the same update.
In a lone process, all of this does nothing.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn import functional as F

from recfunnel.components.arrays import Ints
from recfunnel.components.learning.embedding import Embedding


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def number() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def is_first() -> bool:
    """Rank 0 decides, writes and reports."""
    return number() == 0


def agreed[Decision](decide: Callable[[], Decision]) -> Decision:
    """Rank 0's answer, which only it works out."""
    if count() == 1:
        return decide()
    answers = [decide() if is_first() else None]
    dist.broadcast_object_list(answers, src=0)
    return answers[0]  # type: ignore[return-value]


def align(model: nn.Module) -> None:
    """Take rank 0's weights."""
    if count() > 1:
        for weights in model.state_dict().values():
            dist.broadcast(weights, src=0)


def part_of(batch: Ints) -> Ints:
    return batch[number() :: count()]


def total(value: float) -> float:
    return sum(map(float, from_each(torch.tensor(float(value))))) if count() > 1 else value


def sum_gradients(dense: Sequence[Tensor], tables: Sequence[Embedding]) -> None:
    if count() > 1:
        _sum_dense(dense)
        _exchange_rows(tables)


def _sum_dense(parameters: Sequence[Tensor]) -> None:
    """One that no rank used keeps no gradient, so that the optimizer skips it as it would in one process."""
    used = parameters[0].new_tensor([parameter.grad is not None for parameter in parameters])
    parts = [torch.zeros_like(parameter) if parameter.grad is None else parameter.grad for parameter in parameters]
    packed = torch.cat([used, *(part.ravel() for part in parts)]).cpu()
    dist.all_reduce(packed)
    users, *sums = packed.to(used.device).split_with_sizes([len(used), *(part.numel() for part in parts)])
    for parameter, is_used, gradient in zip(parameters, users.tolist(), sums, strict=True):
        parameter.grad = gradient.view_as(parameter) if is_used else None


def _exchange_rows(tables: Sequence[Embedding]) -> None:
    """Every rank gets each one's touched rows, in one message, and adds them up in the order of the ranks."""
    parts = []
    for rows, gradients in map(Embedding.pop_gradient, tables):
        parts += [torch.from_numpy(rows).view(torch.float32), gradients.ravel().cpu()]
    sizes = from_each(torch.tensor([len(part) for part in parts]))
    packed, longest = torch.cat(parts), max(int(lengths.sum()) for lengths in sizes)
    for message, lengths in zip(from_each(F.pad(packed, (0, longest - len(packed)))), sizes, strict=True):
        theirs = message[: lengths.sum()].split_with_sizes(lengths.tolist())
        for table, numbers, values in zip(tables, theirs[::2], theirs[1::2], strict=True):
            table.add_gradient(numbers.view(torch.int32).numpy(), values.to(table.weight.device))


def from_each(values: Tensor) -> list[Tensor]:
    gathered = [torch.empty_like(values) for _ in range(count())]
    dist.all_gather(gathered, values)
    return gathered
