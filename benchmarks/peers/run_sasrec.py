"""RecTools' SASRec, on item ids."""

import time
from argparse import Namespace
from collections.abc import Iterator
from datetime import timedelta

import pandas as pd
import torch._dynamo  # Or the optimizer would import it on the clock.
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.item_net import IdEmbeddingsItemNet

from benchmarks.peers.laps import TOP, Lap
from benchmarks.peers.task import ITEM, USER, Task, enter


class _Clock(Callback):
    """`fit` also builds the sessions, so only Lightning knows when training begins."""

    def on_train_start(self, trainer: Trainer, module: object) -> None:
        self.began = time.perf_counter()

    def on_train_end(self, trainer: Trainer, module: object) -> None:
        self.seconds = time.perf_counter() - self.began
        self.epochs = round(trainer.global_step / trainer.num_training_batches, 1)


def laps(task: Task, args: Namespace) -> Iterator[Lap]:
    seed_everything(0, verbose=False)
    trainer = Trainer(
        accelerator="cpu",
        # A processor that has to emulate bfloat16 would slow the peer fivefold.
        precision="bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true",
        max_epochs=args.epochs,
        max_time=timedelta(seconds=args.seconds),
        callbacks=[_Clock()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    model = SASRecModel(
        n_blocks=2,
        n_heads=2,
        n_factors=64,
        session_max_len=100,
        dropout_rate=0.1,
        lr=0.003,
        batch_size=32,
        item_net_block_types=(IdEmbeddingsItemNet,),
        get_trainer_func=lambda: trainer,
    )

    began = time.perf_counter()
    clicks = task.events.loc[task.events["clicked"], [USER, ITEM]]
    in_order = pd.to_datetime(range(len(clicks)), unit="s")  # So that ties keep the file's order.
    dataset = Dataset.construct(clicks.assign(**{Columns.Datetime: in_order, Columns.Weight: 1.0}))
    model.fit(dataset)
    [clock] = (each for each in model.fit_trainer.callbacks if isinstance(each, _Clock))  # It trains a copy.

    asked = task.read("ask_users.csv")[USER]
    answers = model.recommend(asked, dataset, TOP, task.exclude != "none", on_unsupported_targets="ignore")
    yield task.hand_in(answers, clock.epochs, clock.began - began, clock.seconds)


if __name__ == "__main__":
    enter(laps)
