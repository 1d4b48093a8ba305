"""Rounds of hard negatives for the recall model."""

from functools import partial

from recfunnel.components.evaluation import validation
from recfunnel.components.job import Job
from recfunnel.components.learning import ranks
from recfunnel.components.learning.weights import checkpoint
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.mining import LabelledCourse, RanksCourse
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.steps.lab import Lab
from recfunnel.components.steps.student import student_course

ROUND_EPOCHS = 2


def mine_negatives(job: Job) -> None:
    """Rounds end with the first that does not improve recall. The student then learns the new candidates."""
    lab = Lab.open(job, "mining")
    recall = job.recall("recall", lab.schema)
    student, ranker = job.student("student", lab.schema), job.ranker("student", lab.schema)
    if lab.is_warm:  # The refit's one round is enough.
        job.save("mining", {"rounds": lab.inherited["rounds"]}, recall=recall, student=student, ranker=ranker)
        return
    recaller, lists = lab.recaller(recall), LabelledLists.load(job.folder / "student" / "lists")
    # With no deep teacher, the labels would be the recall model's own scores.
    rounds = lab.config.mining.rounds if ranker.teacher or lab.config.mining.method == "ranks" else 0

    validate = partial(validation.recall_quality, recall, lab.held_lists, lab.config)
    best, kept = ranks.agreed(validate), 0
    job.report("mining", 0, {"validation": best})
    while kept < rounds:
        with checkpoint(recall, job.folder) as before:
            before.keep()
            loss = train_round(lab, recall, recaller, lists, ROUND_EPOCHS)
            quality = ranks.agreed(validate)
            job.report("mining", kept + 1, {"loss": loss, "validation": quality, "kept": float(quality > best)})
            if quality <= best:
                before.restore()
                break
        recaller, best, kept = lab.recaller(recall), quality, kept + 1
        job.report("blend", kept, validation.RankerCheck(recaller, lab.held_lists).choose_blend(ranker))
        lists = lab.label(recaller, ranker)

    if kept:
        lab.trainer("student", student).cool_down(student_course(lab, student, recaller, ranker, lists), 1)
    job.save("mining", {"rounds": kept}, recall=recall, student=student, ranker=ranker)


def train_round(lab: Lab, model: FactorizationMachine, last: Recaller, lists: LabelledLists, epochs: int) -> float:
    """Train `model` on what the `last` one retrieves, and return the loss."""
    ordinary = RecallCourse(model, lab.samples, lab.config, lab.rng)
    if lab.config.mining.method == "ranks":
        course = RanksCourse(ordinary, last.retriever, len(lists), lab.job.workers)
        return lab.trainer("recall", model).cool_down(course, epochs)
    # Soft labels do not overfit as clicks do, so they take longer steps and need less decay.
    trainer = lab.trainer("recall", model, embedding_decay=lab.config.recall.embedding_decay / 5)
    return trainer.cool_down(LabelledCourse(ordinary, lists), epochs, pace=1.5)
