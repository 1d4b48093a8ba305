"""Each method against the default, on the held-out slice of each task where it applies.

    python -m benchmarks.ablation TASK [TASK ...] [--seeds 3] [--workers 2] [--only PATTERN]

A method reruns only the step that it changes, on the default's other models. Mining is off unless it is the
method, and nothing is refitted. Times are processor seconds on one thread.
"""

import argparse
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from benchmarks.common import print_table
from recfunnel.components import steps
from recfunnel.components.bundle import Bundle
from recfunnel.components.config import load_config
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.report import evaluate
from recfunnel.components.funnel import Funnel
from recfunnel.components.job import Job
from recfunnel.components.learning.loop import Trainer
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.steps.lab import Lab
from recfunnel.components.steps.mining import ROUND_EPOCHS, train_round
from recfunnel.components.steps.needs import check_needs

Step = Callable[[Job], None]


def mining_round(job: Job) -> None:
    """One round, kept whatever validation says, so that a loss shows."""
    lab = Lab.open(job, "mining")
    model = job.recall("recall", lab.schema)
    train_round(lab, model, lab.recaller(model), LabelledLists.load(job.folder / "student/lists"), ROUND_EPOCHS)
    job.save("recall", recall=model)


def ordinary_round(job: Job) -> None:
    """The control: whole epochs with no mining, until they have taken as long as a round."""
    lab, started = Lab.open(job, "mining"), time.process_time()
    model = job.recall("recall", lab.schema)
    mining_round(job)
    round_seconds, started = time.process_time() - started, time.process_time()
    course = RecallCourse(model, lab.samples, lab.config, lab.rng)
    trainer = Trainer(model, lab.config.recall)
    trainer.epoch(course)
    trainer.cool_down(course, max(round(round_seconds / (time.process_time() - started)) - 1, 1))
    job.save("recall", recall=model)


@dataclass(frozen=True)
class Method:
    name: str
    steps: tuple[Step, ...]
    settings: dict[str, dict[str, Any]]
    needs_positions: bool = False


RECALL, TEACHER, STUDENT = (
    (steps.draw_samples, steps.train_recall),
    (steps.draw_samples, steps.train_teacher),
    (steps.distil_student,),
)
METHODS = [
    Method("F1 dwell of 5 s", RECALL, {"sampling": {"min_dwell_ms": 5000}}),
    Method("F2 skips above a click", TEACHER, {"sampling": {"skips": "above_click"}}),
    Method("F3 uniform negatives", RECALL, {"sampling": {"popularity_exponent": 0}}),
    Method("F3 skipped negatives", RECALL, {"sampling": {"skipped": True}}),
    Method("F4 thinning at 1e-4", RECALL, {"sampling": {"thinning": 1e-4}}),
    Method("M1 all FM", TEACHER + STUDENT, {"teacher": {"method": "fm"}, "student": {"channels": ["fm"]}}),
    Method("M2 BPR", RECALL, {"recall": {"loss": "bpr"}}),
    Method("M2 hinge", RECALL, {"recall": {"loss": "hinge"}}),
    Method("M2 in-batch", RECALL, {"sampling": {"in_batch": True}}),
    Method("M3 approximate index", (), {"recall": {"exact_up_to": 0}}),
    Method("M4 i2i and u2u2i", (), {"channels": {"i2i": 50, "u2u2i": 50}}),
    Method("M5 eligibility, new items", (), {"channels": {"min_clicks": 3, "new_items": 20}}),
    Method("H1 hardest of the batch", RECALL, {"sampling": {"hardest": 2}}),
    Method("H2 round by ranks", (mining_round,), {"mining": {"method": "ranks"}}),
    Method("H3 same field", RECALL, {"sampling": {"same_field": "its first list"}}),
    Method("H4 round by the teacher", (mining_round,), {}),
    Method("Control: train on", (ordinary_round,), {}),
    Method("T2 off", TEACHER, {"clicks": {"use_position": False}}, needs_positions=True),
    Method("Popularity penalty 0.5", STUDENT, {"blend": {"popularity_penalty": 0.5}}),
    Method(
        "S1 plain towers",
        STUDENT,
        {"student": {"channels": ["tower"]}, "distillation": {"method": "impressions", "teacher_share": 0}},
    ),
    Method("S2 SENet", STUDENT, {"student": {"gate": "sigmoid"}}),
    Method("S3 off: no shortcuts", STUDENT, {"student": {"shortcuts": "none"}}),
    Method("S4 off: tower alone", STUDENT, {"student": {"channels": ["tower"]}}),
    Method("S5 projection", STUDENT, {"student": {"fusion": "project"}}),
    Method("S5 attention, auxiliary", STUDENT, {"student": {"fusion": "attention", "auxiliary_weight": 0.2}}),
    Method("S6 network on top", STUDENT, {"student": {"top": "mlp"}}),
    Method("S7 COLD", STUDENT, {"student": {"method": "cold"}}),
    Method("D1 impressions", STUDENT, {"distillation": {"method": "impressions"}}),
    Method("D2 joint", STUDENT, {"distillation": {"method": "joint"}}),
    Method("D3 pairs", STUDENT, {"distillation": {"method": "pairs"}}),
]


def measure(job: Job, changed: tuple[Step, ...]) -> dict[str, float]:
    started = time.process_time()
    for step in changed:
        step(job)
    seconds, corpus = time.process_time() - started, job.corpus()
    schema, snapshot = corpus.schema, corpus.past.snapshot
    ranker = job.ranker("student" if steps.distil_student in changed else "teacher", schema)
    bundle = Bundle.assemble(job.config, snapshot, job.recall("recall", schema), job.student("student", schema), ranker)
    results = evaluate(bundle, corpus)
    query, started = bundle.snapshot.sample_query(256), time.process_time()
    Funnel(bundle).run(query, 20, job.config.serving.exclude)
    return {
        "recall": results.lists["recall"]["ndcg@20"],
        "funnel": results.lists["funnel"]["ndcg@20"],
        "gauc": results.slates.get("ranker", {}).get("gauc", np.nan),
        "keeps": results.kept["pre-rank"],
        "coverage": results.lists["funnel"]["coverage"],
        "seconds": seconds,
        "ms": (time.process_time() - started) / len(query) * 1000,
    }


def run(task: Path, seed: int, only: str) -> list[dict[str, Any]]:
    torch.set_num_threads(1)
    config = load_config(task / "recfunnel.toml").updated(training={"seed": seed})
    with tempfile.TemporaryDirectory() as scratch:
        default = Job(Path(scratch, "default"), config, report=lambda *_: None)
        load_dataset(config, task).save(default.dataset_folder)
        steps.build_features(default)
        rows = [{"method": "Default"} | measure(default, (*RECALL, steps.train_teacher, *STUDENT))]
        for method in METHODS:
            if re.search(only, method.name) and (job := _job_for(method, default)):
                shutil.rmtree(job.folder, ignore_errors=True)
                shutil.copytree(default.folder, job.folder)
                rows.append({"method": method.name} | measure(job, method.steps))
                print(task.name, seed, rows[-1], file=sys.stderr, flush=True)
    return [{"task": task.name, "seed": seed} | row for row in rows]


def _job_for(method: Method, default: Job) -> Job | None:
    """None where the method does not apply to the task."""
    config = default.config.updated(**method.settings)
    if config.sampling.same_field and config.items and config.items.lists:
        config = config.updated(sampling={"same_field": config.items.lists[0]})
    try:
        check_needs(config, default.corpus().whole)
    except UserError:
        return None
    applies = config.events.position or not method.needs_positions
    return replace(default, folder=default.folder.with_name("method"), config=config) if applies else None


def print_task(rows: pl.DataFrame) -> None:
    """A change is in bold where it is over 0.5% and over three standard errors, paired by seed."""

    def cells(runs: pl.DataFrame) -> dict[str, str]:
        shown = {"Method": runs["method"][0]}
        for name, title in {
            "recall": "Recall ndcg@20",
            "funnel": "Funnel ndcg@20",
            "gauc": "gauc",
            "keeps": "Pre-rank keeps",
        }.items():
            values, changes = runs[name].to_numpy(), runs[name].to_numpy() - default[name].to_numpy()
            error = changes.std(ddof=1) / np.sqrt(len(changes)) if len(changes) > 1 else np.inf
            if not np.isnan(values).any():
                clear = abs(changes.mean()) > max(3 * error, 0.005 * values.mean())
                shown[title] = ("**{:.4f}**" if clear else "{:.4f}").format(values.mean())
        others = {"Coverage": ("coverage", 2), "Step, s": ("seconds", 0), "ms a user": ("ms", 2)}
        return shown | {title: f"{runs[name].mean():.{digits}f}" for title, (name, digits) in others.items()}

    default = rows.filter(method="Default")
    print(f"### {rows['task'][0]}\n")
    print_table([cells(runs) for runs in rows.partition_by("method")])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", default="", help="run the methods whose name matches this pattern")
    args = parser.parse_args()
    with ProcessPoolExecutor(args.workers, get_context("spawn")) as pool:
        runs = [[pool.submit(run, task, seed, args.only) for seed in range(args.seeds)] for task in args.tasks]
        for seeds in runs:
            print_task(pl.DataFrame([row for seed in seeds for row in seed.result()]))


if __name__ == "__main__":
    main()
