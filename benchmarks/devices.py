"""One project's training on a device or on several ranks: its time and its quality on the held-out slice.

    OMP_NUM_THREADS=2 python -m benchmarks.devices CONFIG [--device cuda] [--ranks 2] [--seeds 1]

Each model's figure is the milliseconds that a batch takes, since validation may choose other epochs in each run.
They are known only without ranks. A tiny training comes first, to compile the kernels and start the device.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from unittest import mock

import torch

from benchmarks.common import print_table
from recfunnel.components import steps
from recfunnel.components.config import Config, load_config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.learning.loop import Course, Trainer
from recfunnel.components.simulator import Shop
from recfunnel.flows.ranks.leading import on_ranks

LEARNING = (steps.train_recall, steps.train_teacher, steps.distil_student, steps.mine_negatives, steps.refit)
SCORES = ("recall/ndcg@20", "pre-rank/ndcg@20", "funnel/ndcg@20", "ranker/auc")


class Stopwatch:
    """The seconds and batches of all epochs, by the model's class."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = Counter()
        self.batches: dict[str, int] = Counter()

    def running(self) -> AbstractContextManager[object]:
        epoch = Trainer.epoch

        def timed(trainer: Trainer, course: Course, *paces: float) -> float:
            name, batches = type(trainer._model).__name__, course.batches()
            began = time.perf_counter()
            loss = epoch(trainer, mock.Mock(batches=lambda: batches, loss=course.loss), *paces)
            self.seconds[name] += time.perf_counter() - began
            self.batches[name] += len(batches)
            return loss

        return mock.patch.object(Trainer, "epoch", timed)


def measure(dataset: Dataset, config: Config) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        job, watch = steps.Job(Path(folder), config, lambda *_: None), Stopwatch()
        dataset.save(job.dataset_folder)
        began = time.perf_counter()
        with watch.running():
            results = {
                step: (on_ranks(step, job.folder / "ranks.log") if step in LEARNING else step)(job)
                for step in steps.IN_ORDER
            }
        seconds = time.perf_counter() - began
    scores = results[steps.evaluate].metrics()
    return {
        **{f"{name} ms": f"{1000 * watch.seconds[name] / count:.2f}" for name, count in watch.batches.items()},
        "Epochs s": f"{sum(watch.seconds.values()):.1f}",
        "All s": f"{seconds:.1f}",
        **{name: f"{value:.4f}" for name, value in scores.items() if name in SCORES},
    }


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    tiny = Shop(users=200, items=100)
    once = {stage: {"max_epochs": 1} for stage in ("recall", "teacher", "clicks", "student")}
    measure(tiny.dataset(), tiny.config().updated(compute={"device": args.device}, **once))

    config = load_config(args.config).updated(compute={"device": args.device, "ranks": args.ranks})
    dataset = load_dataset(config, args.config.parent)
    print(f"{args.config}: {args.device}, {args.ranks} ranks, {torch.get_num_threads()} threads\n")
    print_table(
        [{"Seed": seed} | measure(dataset, config.updated(training={"seed": seed})) for seed in range(args.seeds)]
    )


if __name__ == "__main__":
    main()
