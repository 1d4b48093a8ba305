import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.features.fields import Bags
from recfunnel.components.learning.dots import trainable_dots
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.primitives import compiled, portable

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


def test_a_gradient_takes_room_only_for_the_rows_that_were_looked_up():
    table = Embedding(rows=1000, width=2, std=1)
    for _ in range(2):
        table(Bags.of(np.array([7, 0, 900, 7]))).sum().backward()
        rows, gradients = table.pop_gradient()
        assert (rows.tolist(), gradients.tolist()) == ([7, 900], [[2, 2], [1, 1]])


@given(seeds)
def test_the_forms_for_other_devices_give_what_the_kernels_do(seed):
    def results(forms):
        rng = np.random.default_rng(seed)
        table, slopes, squares = (torch.from_numpy(rng.random(shape, np.float32)) for shape in [(9, 3), (4, 3, 3), 9])
        lookup = rng.integers(0, 9, (4, 5), np.int32), rng.random((4, 5), np.float32), np.array([0, 1, 1, 1, 2])
        sums, gradients = forms.gather(table, *lookup, [4, 3]), torch.zeros(9, 3)
        forms.scatter(gradients, *lookup, slopes)
        rows = rng.permutation(9)[: rng.integers(9)].astype(np.int32)
        forms.adagrad(table, squares, rows, gradients[rows], rate=0.5, damping=0.1, decay=rng.uniform(0, 4))
        return sums, gradients, table, squares

    torch.testing.assert_close(results(portable), results(compiled))


@pytest.mark.parametrize("dots", [trainable_dots, portable.dots])
@given(seeds)
def test_dots_match_gathering_the_rows(dots, seed):
    rng = np.random.default_rng(seed)
    users, table = (torch.from_numpy(rng.random((n, 5), np.float32)).requires_grad_() for n in (3, 6))
    rows = rng.integers(0, 6, (3, 4))
    ours, plain = dots(users, table, rows), (users[:, None] * table[rows]).sum(dim=2)
    torch.testing.assert_close(ours, plain)
    gradients = [torch.autograd.grad(products.sin().sum(), [users, table]) for products in (ours, plain)]
    torch.testing.assert_close(*gradients)
