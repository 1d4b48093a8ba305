"""DeepCTR-Torch's DeepFM, on ids, context and every feature."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from unittest.mock import Mock

import numpy as np
import pandas as pd
import torch._dynamo  # noqa: F401  (or the optimizer would import it on the clock)

from benchmarks.peers.laps import Lap, Stopwatch
from benchmarks.peers.task import ITEM, REQUEST, USER, Task, enter

# This module holds only a version check, which the package would run over the network on import.
sys.modules["deepctr_torch.utils"] = Mock()

from deepctr_torch.inputs import SparseFeat, VarLenSparseFeat  # noqa: E402
from deepctr_torch.models import DeepFM  # noqa: E402

_WIDTH = 8
_BATCH = 1024


def laps(task: Task, args: Namespace) -> Iterator[Lap]:
    asked = task.read("ask_slates.csv")
    preparing, training = Stopwatch(), Stopwatch()
    with preparing.running():
        inputs = encode(task, pd.concat([task.events, asked], ignore_index=True))
        known = {name: codes[: len(task.events)] for name, codes in inputs.items()}
        labels = task.events["clicked"].to_numpy(np.float32, copy=True)
    questions = {name: codes[len(task.events) :] for name, codes in inputs.items()}

    with training.running():
        model = new_model(inputs)
        model.compile("adam", "binary_crossentropy")
    for epoch in range(1, args.epochs + 1):
        with training.running():
            model.fit(known, labels, _BATCH, verbose=0)
        answers = asked[[REQUEST, ITEM]].assign(score=model.predict(questions, _BATCH).ravel())
        yield task.hand_in(answers, epoch, preparing.seconds, training.seconds)


def new_model(inputs: dict[str, np.ndarray]) -> DeepFM:
    columns = [_column(name, codes) for name, codes in inputs.items()]
    return DeepFM(columns, columns, dnn_hidden_units=(128, 64), seed=0)


def encode(task: Task, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Codes from 1, as [rows, values], where 0 is missing or padding."""
    inputs = {name: pd.factorize(rows[name])[0][:, None] + 1 for name in (USER, ITEM, *task.context)}
    for key in (USER, ITEM):
        owners, ids = pd.factorize(rows[key])
        for name, tokens in task.features(key).items():
            codes = pd.Series(pd.factorize(tokens)[0] + 1, tokens.index)
            places = codes.groupby(level=0).cumcount().to_numpy()
            table = codes.to_frame().set_index(places, append=True).unstack(fill_value=0)
            inputs[f"{key}_{name}"] = table.reindex(ids, fill_value=0).to_numpy()[owners]
    return inputs


def _column(name: str, codes: np.ndarray) -> SparseFeat | VarLenSparseFeat:
    column = SparseFeat(name, int(codes.max()) + 1, _WIDTH)
    return column if codes.shape[1] == 1 else VarLenSparseFeat(column, codes.shape[1])


if __name__ == "__main__":
    enter(laps)
