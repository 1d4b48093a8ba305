"""Ways to make one vector of a side's channels. Each is built from the channels' widths."""

import torch
from torch import Tensor, nn


class Concatenation(nn.Module):
    """[E1, ..., EN], so that the dot product is the sum of the channels' own."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.width = sum(widths)

    def forward(self, channels: list[Tensor]) -> Tensor:
        return torch.cat(channels, dim=1)


class Projection(nn.Module):
    """W [E1, ..., EN]. It starts by passing on the last channel."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.width = widths[-1]
        self.weight = nn.Parameter(torch.eye(sum(widths))[-self.width :].clone())

    def forward(self, channels: list[Tensor]) -> Tensor:
        return torch.cat(channels, dim=1) @ self.weight.T


class Attention(nn.Module):
    """Σ A_i E_i, with A = softmax(W [E1, ..., EN]). It starts by favouring the last channel."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.width = widths[-1]
        self.weight = nn.Parameter(torch.zeros(len(widths), sum(widths)))
        self.bias = nn.Parameter(2.0 * torch.arange(len(widths)))

    def forward(self, channels: list[Tensor]) -> Tensor:
        shares = (torch.cat(channels, dim=1) @ self.weight.T + self.bias).softmax(dim=1)
        return (shares[:, :, None] * torch.stack(channels, dim=1)).sum(dim=1)


FUSIONS: dict[str, type[Concatenation | Projection | Attention]] = {
    "concat": Concatenation,
    "project": Projection,
    "attention": Attention,
}
