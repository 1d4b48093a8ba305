"""Judging the models, training them on through the held-out slice, and bundling them."""

import shutil
from dataclasses import replace
from pathlib import Path

from recfunnel.components.bundle import Bundle
from recfunnel.components.evaluation import report, validation
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.job import Job
from recfunnel.components.learning.loop import Trainer
from recfunnel.components.rank.teacher_training import TeacherCourse
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.steps.lab import Lab
from recfunnel.components.steps.mining import train_round
from recfunnel.components.steps.student import student_course

_EPOCHS_PER_PASS = 3
_STUDENT_PASSES = 2


def evaluate(job: Job) -> Evaluation:
    corpus = job.corpus()
    bundle = Bundle.assemble(job.config, corpus.past.snapshot, *job.models("mining", corpus.schema))
    evaluation = report.evaluate(bundle, corpus)
    (job.folder / "evaluation.json").write_text(evaluation.model_dump_json(), encoding="utf-8")
    return evaluation


def refit(job: Job) -> None:
    """The relevance models go on through the slice alone, since the newest events matter most.

    The click model starts afresh on the whole log: it is quick, and a pass over one slice skews its rates.
    """
    lab, config = Lab.open(job, "refit"), job.config
    lab = replace(lab, samples=Samples.draw(lab.corpus.whole, config))
    newest = Samples.draw(lab.corpus.whole, config, lab.corpus.held_out)
    recall, student, ranker = job.models("mining", lab.schema)
    epochs = job.choices("recall") | job.choices("teacher")
    passes = {stage: max(round(count / _EPOCHS_PER_PASS), 1) for stage, count in epochs.items()}

    Trainer(recall, config.recall).cool_down(RecallCourse(recall, newest, config, lab.rng), passes["recall"])
    if teacher := ranker.teacher:
        Trainer(teacher, config.teacher).cool_down(TeacherCourse(teacher, newest, config, lab.rng), passes["teacher"])
    if ranker.clicks:
        # One epoch that is all cool-down learns less than the one at full pace that validation chose.
        epochs["clicks"] = max(epochs["clicks"], 2)
        clicks = ranker.restart_clicks(lab.schema)
        Trainer(clicks, config.clicks).repeat(lab.click_course(clicks), epochs["clicks"])
        validation.recentre(clicks, lab.held_slates)

    recaller = lab.recaller(recall)
    lists = lab.label(recaller, ranker)
    course = student_course(lab, student, recaller, ranker, lists)
    job.report("refit", 1, {"loss": Trainer(student, config.student).cool_down(course, _STUDENT_PASSES)})
    if job.choices("mining")["rounds"] and len(newest.positives):
        train_round(replace(lab, samples=newest), recall, recaller, lists, epochs=1)
    job.save("refit", recall=recall, student=student, ranker=ranker)


def write_bundle(job: Job) -> Path:
    corpus, folder = job.corpus(), job.folder / "bundle"
    evaluation = Evaluation.model_validate_json((job.folder / "evaluation.json").read_bytes())
    bundle = Bundle.assemble(job.config, corpus.whole.snapshot, *job.models("refit", corpus.schema), evaluation)
    shutil.rmtree(folder, ignore_errors=True)
    bundle.save(folder)
    return folder
