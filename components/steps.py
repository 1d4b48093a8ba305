"""The steps of training, in order. Each reads what earlier ones left in the job's folder."""

import copy
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from recfunnel.components.bundle import Bundle
from recfunnel.components.config import Config
from recfunnel.components.config.models import Learning
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.evaluation import report, validation
from recfunnel.components.evaluation.holdout import HeldOutLists, HeldOutSlates
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.job import Job, Reporter
from recfunnel.components.knobs import K
from recfunnel.components.learning.loop import Trainer, fit
from recfunnel.components.prerank.distillation import StudentCourse
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.calibration import fit_platt
from recfunnel.components.rank.clicks import ClickCourse
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.rank.teacher_training import TeacherCourse
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.mining import MiningCourse
from recfunnel.components.recall.retriever import Retriever
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.labelled import LabelledLists, likely_requests
from recfunnel.components.sampling.samples import Samples

__all__ = ["Job", "Reporter"]


def build_features(job: Job) -> None:
    Corpus.build(Dataset.load(job.dataset_folder), job.config).save(job.folder / "features")


def draw_samples(job: Job) -> None:
    Samples.draw(job.corpus().past, job.config).save(job.folder / "samples")


def train_recall(job: Job) -> None:
    config, corpus, rng = job.config, job.corpus(), job.seeded("recall")
    samples, held = job.samples(corpus), HeldOutLists(corpus, config.serving.exclude)
    model = FactorizationMachine(corpus.schema, config.recall)
    limit = _epoch_limit(config.recall, len(samples.positives), budget=4_000_000)
    check = partial(validation.recall_quality, model, held, config)
    epochs = fit(
        model,
        RecallCourse(model, samples, config, rng),
        config.recall,
        limit,
        check,
        partial(job.report, "recall"),
    )
    job.save("recall", {"epochs": epochs}, recall=model)


def train_teacher(job: Job) -> None:
    config, corpus, rng = job.config, job.corpus(), job.seeded("teacher")
    samples, ranker = job.samples(corpus), Ranker(corpus.schema, config).eval()
    retriever = _retriever(job.recall("recall", corpus.schema), corpus.past, config)
    check = validation.RankerCheck(retriever, HeldOutLists(corpus, config.serving.exclude), config)

    teacher, course = ranker.teacher, TeacherCourse(ranker.teacher, samples, config, rng)
    limit = _epoch_limit(config.teacher, len(samples.positives.items), budget=16_000_000)
    epochs = K("noteacher", 0) or fit(
        teacher,
        course,
        config.teacher,
        limit,
        partial(check.teacher_quality, teacher),
        partial(job.report, "teacher"),
    )

    if (tower := ranker.clicks) and not K("noclicks", 0):
        held = HeldOutSlates(corpus)
        limit = _epoch_limit(config.clicks, len(samples.slates.outcomes), budget=4_000_000)
        quality = partial(validation.click_quality, tower, held)
        fit(
            tower,
            ClickCourse(tower, samples, rng),
            config.clicks,
            limit,
            quality,
            partial(job.report, "clicks"),
        )
        logits = validation.click_logits(tower, held)
        tower.calibration.copy_(
            torch.from_numpy(fit_platt(logits[held.calibrating], held.clicked[held.calibrating]))
        )

        if K("noteacher", 0):
            from recfunnel.components.evaluation.metrics import auc

            job.report("auc", 0, {"validation": auc(logits, held.clicked)})
            job.report("gauc", 0, {"validation": auc(logits, held.clicked, held.groups)})
            return
    job.report("blend", 0, check.choose_blend(ranker))
    job.save("teacher", {"epochs": epochs}, ranker=ranker)


def distil_student(job: Job) -> None:
    config, corpus, rng = job.config, job.corpus(), job.seeded("student")
    recall, ranker = job.recall("recall", corpus.schema), job.ranker("teacher", corpus.schema)
    retriever = _retriever(recall, corpus.past, config)
    lists = _label(retriever, ranker, corpus.past, config, rng)

    student = Student(corpus.schema, config)
    student.fm.load_state_dict(recall.state_dict())
    check = validation.StudentCheck(retriever, ranker, HeldOutLists(corpus, config.serving.exclude), config)
    with torch.inference_mode():
        job.report("student", 0, {"validation": check.quality(student.eval())})
    course = StudentCourse(student, lists, job.samples(corpus), config, rng)
    limit = _epoch_limit(config.student, len(lists), budget=100_000)
    fit(
        student,
        course,
        config.student,
        limit,
        partial(check.quality, student),
        partial(job.report, "student"),
    )
    job.save("student", student=student)
    lists.save(job.folder / "student" / "lists")


def mine_negatives(job: Job) -> None:
    """Rounds end with the first that does not improve recall. The student then learns the new candidates."""
    config, corpus, rng = job.config, job.corpus(), job.seeded("mining")
    recall, ranker = job.recall("recall", corpus.schema), job.ranker("teacher", corpus.schema)
    student, lists = (
        job.student("student", corpus.schema),
        LabelledLists.load(job.folder / "student" / "lists"),
    )
    samples, held = job.samples(corpus), HeldOutLists(corpus, config.serving.exclude)

    best, kept = validation.recall_quality(recall, held, config), 0
    job.report("mining", 0, {"validation": best})
    while kept < config.mining.rounds:
        trial = copy.deepcopy(recall)
        course = MiningCourse(RecallCourse(trial, samples, config, rng), lists)
        loss = Trainer(trial, config.recall).cool_down(course, epochs=K("mepochs", 2), pace=K("mpace", 1.0))
        quality = validation.recall_quality(trial, held, config)
        job.report("mining", kept + 1, {"loss": loss, "validation": quality, "kept": float(quality > best)})
        if quality <= best:
            break
        recall, best, kept = trial, quality, kept + 1
        retriever = _retriever(recall, corpus.past, config)
        job.report("blend", kept, validation.RankerCheck(retriever, held, config).choose_blend(ranker))
        lists = _label(retriever, ranker, corpus.past, config, rng)

    if kept:
        Trainer(student, config.student).cool_down(
            StudentCourse(student, lists, samples, config, rng), epochs=1
        )
    job.save("mining", {"rounds": kept}, recall=recall, student=student, ranker=ranker)


def evaluate(job: Job) -> Evaluation:
    corpus = job.corpus()
    bundle = Bundle.assemble(job.config, corpus.past.snapshot, *job.models("mining", corpus.schema))
    evaluation = report.evaluate(bundle, corpus)
    (job.folder / "evaluation.json").write_text(evaluation.model_dump_json(), encoding="utf-8")
    return evaluation


def refit(job: Job) -> None:
    """Train on through the held-out slice, since the newest events matter most."""
    config, corpus, rng = job.config, job.corpus(), job.seeded("refit")
    recall, student, ranker = job.models("mining", corpus.schema)
    newest = Samples.draw(corpus.whole, config, corpus.held_out)

    def passes(step: str) -> int:
        return max(round(job.choices(step)["epochs"] * K("refit", 0.34)), 1)

    ordinary = RecallCourse(recall, newest, config, rng)
    pace = K("rpace", 1.0)
    losses = {"recall": Trainer(recall, config.recall).cool_down(ordinary, passes("recall"), pace)}
    course = TeacherCourse(ranker.teacher, newest, config, rng)
    losses["teacher"] = Trainer(ranker.teacher, config.teacher).cool_down(course, passes("teacher"), pace)
    if tower := ranker.clicks:
        losses["clicks"] = Trainer(tower, config.clicks).cool_down(ClickCourse(tower, newest, rng), 1, pace)

    lists = _label(_retriever(recall, corpus.whole, config), ranker, corpus.whole, config, rng)
    if job.choices("mining")["rounds"]:
        Trainer(recall, config.recall).cool_down(MiningCourse(ordinary, lists), epochs=1)
    losses["student"] = Trainer(student, config.student).cool_down(
        StudentCourse(student, lists, newest, config, rng), 2
    )
    job.report("refit", 1, {f"{name}_loss": loss for name, loss in losses.items()})
    job.save("refit", recall=recall, student=student, ranker=ranker)


def write_bundle(job: Job) -> Path:
    corpus, folder = job.corpus(), job.folder / "bundle"
    evaluation = Evaluation.model_validate_json((job.folder / "evaluation.json").read_bytes())
    shutil.rmtree(folder, ignore_errors=True)
    Bundle.assemble(job.config, corpus.whole.snapshot, *job.models("refit", corpus.schema), evaluation).save(
        folder
    )
    return folder


def _epoch_limit(settings: Learning, samples: int, budget: int) -> int:
    """As many epochs as show the model `budget` samples, within reason."""
    return settings.max_epochs or int(np.clip(budget // samples, 2, 24))


def _retriever(recall: FactorizationMachine, timeline: Timeline, config: Config) -> Retriever:
    return Retriever.build(recall, timeline.snapshot, config.recall.exact_up_to)


def _label(
    retriever: Retriever, ranker: Ranker, timeline: Timeline, config: Config, rng: Generator
) -> LabelledLists:
    count = int(np.clip(len(timeline.outcomes.items) // K("listdiv", 10), 1000, 60_000))
    return LabelledLists.mine(likely_requests(timeline, count, rng), retriever, ranker, config.serving, rng)
