import subprocess
import sys
from copy import deepcopy

import torch
from torch import nn

from recfunnel.components.learning.adamw import AdamW


def test_it_takes_the_steps_of_torchs_class_also_when_a_layer_sits_some_out():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    theirs = deepcopy(ours)
    optimizer = AdamW(list(ours.parameters()), decay=0.05)
    reference = torch.optim.AdamW(theirs.parameters(), lr=0.01, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    for layers in (1, 2, 1, 2, 2):
        inputs = torch.randn(8, 4)
        for model in (ours, theirs):
            model[:layers](inputs).square().sum().backward()
        optimizer.step(0.01)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_a_step_leaves_torchs_compiler_unimported():
    script = """
import sys, torch
from recfunnel.components.learning.adamw import AdamW
weight = torch.nn.Parameter(torch.ones(1))
weight.sum().backward()
AdamW([weight], decay=0).step(0.1)
print("torch._dynamo" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
