import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.features.fields import Bags
from recfunnel.components.learning.dots import trainable_dots
from recfunnel.components.learning.embedding import Embedding

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_a_step_is_row_wise_adagrad_on_the_gradient_that_torch_finds(seed):
    rng, table = np.random.default_rng(seed), Embedding(rows=12, width=3, std=1)
    bags = Bags(rng.integers(0, 9, (4, 3)), rng.random((4, 3), np.float32) + 0.1)
    plain = table.weight.detach().clone().requires_grad_()
    slots = plain[bags.numbers] * torch.from_numpy(bags.weights * (bags.numbers > 0))[..., None]
    expected = torch.stack([slots[:, 0], slots[:, 1:].sum(dim=1)], dim=1)

    fields = table(bags, np.array([0, 1, 1]))
    torch.testing.assert_close(fields, expected)
    (fields.sin().sum() + table(bags).cos().sum()).backward()
    (expected.sin().sum() + expected.sum(dim=1).cos().sum()).backward()
    table.step(rate=0.1, damping=0.5, decay=0.2)

    looked_up = torch.from_numpy(np.isin(np.arange(12), bags.numbers[bags.numbers > 0]))[:, None]
    steps = 0.1 / (0.5 + plain.grad.square().mean(dim=1, keepdim=True)).sqrt()
    torch.testing.assert_close(table.weight, plain - looked_up * steps * (plain.grad + 0.2 * plain))


@given(seeds)
def test_dots_match_gathering_the_rows(seed):
    rng = np.random.default_rng(seed)
    users, table = (torch.from_numpy(rng.random((n, 5), np.float32)).requires_grad_() for n in (3, 6))
    rows = rng.integers(0, 6, (3, 4))
    ours, plain = trainable_dots(users, table, rows), (users[:, None] * table[rows]).sum(dim=2)
    torch.testing.assert_close(ours, plain)
    gradients = [torch.autograd.grad(products.sin().sum(), [users, table]) for products in (ours, plain)]
    torch.testing.assert_close(*gradients)
