"""Judging the models, training them on through the held-out slice, and bundling them."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

from recfunnel.components import manifest
from recfunnel.components.bundle import Bundle
from recfunnel.components.evaluated import assemble_evaluated
from recfunnel.components.evaluation import report, validation
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.job import Job
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.steps.lab import Lab, passes
from recfunnel.components.steps.mining import train_round
from recfunnel.components.steps.preparation import draw
from recfunnel.components.steps.student import student_course
from recfunnel.components.warm.start import CHOSEN_AT

_STUDENT_PASSES = 2


def evaluate(job: Job) -> Evaluation:
    corpus = job.corpus()
    bundle = assemble_evaluated(job, corpus)
    chosen = job.choices("recall") | job.choices("teacher") | job.choices("mining")
    choices = job.choices("features") or chosen | {CHOSEN_AT: math.ceil(corpus.whole.snapshot.end)}
    evaluation = report.evaluate(bundle, corpus).model_copy(update={"choices": choices})
    (job.folder / "evaluation.json").write_text(evaluation.model_dump_json(), encoding="utf-8")
    return evaluation


def refit(job: Job) -> None:
    lab = Lab.open(job, "refit")
    lab = replace(lab, samples=draw(job, lab.corpus.whole))
    recall, student, ranker = job.models("mining", lab.schema)
    newest = (_rehearse if lab.is_warm else _learn_the_slice)(lab, recall, ranker)
    if ranker.clicks:
        validation.recentre(ranker.clicks, lab.held_slates)

    recaller = lab.recaller(recall)
    lists = lab.label(recaller, ranker)
    job.save("refit", ranker=ranker)
    ranker.teacher = None  # Only its labels are needed now, and the student's tables take as much memory.
    course = student_course(lab, student, recaller, ranker, lists)
    job.report("refit", 1, {"loss": lab.trainer("student", student).cool_down(course, _STUDENT_PASSES)})
    if job.choices("mining")["rounds"] and len(newest.samples.positives):
        train_round(newest, recall, recaller, lists, epochs=1)
    job.save("refit", recall=recall, student=student)


def _learn_the_slice(lab: Lab, recall: FactorizationMachine, ranker: Ranker) -> Lab:
    """The relevance models go on through the slice alone, whose lab is returned, since the newest events matter most.

    The click model starts afresh on the whole log: it is quick, and a pass over one slice skews its rates.
    """
    epochs = lab.job.choices("recall") | lab.job.choices("teacher")
    newest = replace(lab, samples=Samples.draw(lab.corpus.whole, lab.config, lab.corpus.held_out))
    lab.trainer("recall", recall).cool_down(newest.recall_course(recall), passes(epochs["recall"]))
    if teacher := ranker.teacher:
        lab.trainer("teacher", teacher).cool_down(newest.teacher_course(teacher), passes(epochs["teacher"]))
    if ranker.clicks:
        clicks = ranker.restart_clicks(lab.schema)
        # One epoch that is all cool-down learns less than the one at full pace that validation chose.
        lab.trainer("clicks", clicks).repeat(lab.click_course(clicks), max(epochs["clicks"], 2))
    return newest


def _rehearse(lab: Lab, recall: FactorizationMachine, ranker: Ranker) -> Lab:
    """After a warm start, the same gentle passes again, now with the slice."""
    lab.rehearse("recall", recall, lab.recall_course(recall))
    if teacher := ranker.teacher:
        lab.rehearse("teacher", teacher, lab.teacher_course(teacher))
    if clicks := ranker.clicks:
        lab.rehearse("clicks", clicks, lab.click_course(clicks))
    return lab


def write_bundle(job: Job) -> Path:
    corpus, folder = job.corpus(), job.folder / "bundle"
    evaluation = Evaluation.model_validate_json((job.folder / "evaluation.json").read_bytes())
    bundle = Bundle.assemble(job.config, corpus.whole.snapshot, *job.models("refit", corpus.schema), evaluation)
    shutil.rmtree(folder, ignore_errors=True)
    manifest.seal(trained := job.folder / "refit")
    bundle.save(folder, weights_from=trained)  # The weights are most of a large bundle, and are not written twice.
    return folder
