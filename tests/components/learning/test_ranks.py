"""Two real processes over Gloo. The other one runs this file."""

import subprocess
import sys

import numpy as np
import psutil
import torch
from torch import distributed as dist

from recfunnel.components.config.models import Learning
from recfunnel.components.features.fields import Bags
from recfunnel.components.learning import ranks
from recfunnel.components.learning.embedding import Embedding
from recfunnel.components.learning.loop import Trainer, fit
from recfunnel.components.learning.weights import checkpoint


class Toy(torch.nn.Module):
    """A model and its course. The last batch leaves one rank nothing, and one parameter is never used."""

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.table, self.layer, self.idle = Embedding(20, 4, std=1), torch.nn.Linear(4, 1), torch.nn.Linear(2, 2)
        self.rng = np.random.default_rng(seed)

    def batches(self):
        return np.split(self.rng.permutation(30), [16, 29])

    def loss(self, batch):
        bags = Bags(np.column_stack([batch % 20, batch % 3]), np.ones((len(batch), 2)))
        return self.layer(self.table(bags)).sin().sum()


def learn(folder):
    """Rank 1 has another seed, and would judge the epochs otherwise."""
    model, losses = Toy(seed=ranks.number()), []
    trainer, batch = Trainer(model, Learning()), np.arange(11)
    model.loss(ranks.part_of(batch)).backward()
    ranks.sum_gradients(list(model.layer.parameters()), [model.table])
    rows, gradients = model.table.pop_gradient()
    gradient = {"rows": np.sort(rows), "table": gradients[rows.argsort()], "dense": model.layer.weight.grad}
    model.zero_grad()

    scores = iter([1, 3, 2, 2] if ranks.is_first() else [1, 2, 3, 4, 5, 6])
    with checkpoint(model, folder) as best:
        epochs = fit(trainer, model, 6, scores.__next__, lambda _, metrics: losses.append(metrics["loss"]), best)
    return gradient, epochs, torch.tensor(losses), model.state_dict()


def learn_as(rank, folder):
    dist.init_process_group("gloo", store=dist.FileStore(f"{folder}/store"), rank=rank, world_size=2)
    try:
        results = [None, None]
        dist.all_gather_object(results, learn(folder))
        return results
    finally:
        dist.destroy_process_group()


def test_two_ranks_find_the_gradient_of_one_process_and_end_with_its_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if psutil.MACOS else "lo")
    with subprocess.Popen([sys.executable, __file__, tmp_path]):
        first, second = learn_as(0, tmp_path)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, learn(tmp_path))


if __name__ == "__main__":
    learn_as(1, sys.argv[1])
