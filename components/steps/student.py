"""The model that learns from the ranker."""

from functools import partial

from torch import nn

from recfunnel.components.evaluation import validation
from recfunnel.components.job import Job
from recfunnel.components.learning import ranks
from recfunnel.components.learning.loop import Course
from recfunnel.components.prerank.cold import Cold
from recfunnel.components.prerank.distillation import CandidateCourse, ImpressionCourse, JointCourse
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.clicks import ClickCourse
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.sampling.labelled import LabelledLists
from recfunnel.components.steps.lab import Lab

_SCOUTED_LISTS = 512


def distil_student(job: Job) -> None:
    lab = Lab.open(job, "student")
    recall, ranker = job.recall("recall", lab.schema), job.ranker("teacher", lab.schema)
    recaller = lab.recaller(recall)
    if lab.is_warm:
        student = job.student("features", lab.schema)
    else:
        student = new_student(lab.schema, lab.config)
        student.start_from(recall)
    lists = lab.label(recaller, ranker)

    if isinstance(student, Cold) and not lab.is_warm:
        _choose_fields(lab, student, recaller, ranker, lists)
    if lab.config.distillation.method == "joint":
        _train_jointly(lab, student, recaller, ranker)
    else:
        quality = partial(validation.StudentCheck(recaller, ranker, lab.held_lists).quality, student)
        lab.fit("student", student, student_course(lab, student, recaller, ranker, lists), quality)
    job.save("student", student=student, ranker=ranker)
    if ranks.is_first():
        lists.save(job.folder / "student" / "lists")


def student_course(lab: Lab, student: Student, recaller: Recaller, ranker: Ranker, lists: LabelledLists) -> Course:
    """The config's way of learning from the frozen ranker."""
    settings, impressions = lab.config.distillation, None
    if ranker.clicks:
        impressions = ImpressionCourse(student, ranker.clicks, recaller.retriever, lab.samples, settings, lab.rng)
        if settings.method in ("impressions", "joint"):
            return lab.budget("clicks").cut(impressions)
    return CandidateCourse(student, lists, lab.samples, impressions, settings, lab.rng)


def _choose_fields(lab: Lab, student: Cold, recaller: Recaller, ranker: Ranker, lists: LabelledLists) -> None:
    scout = Cold(lab.schema, lab.config, scout=True)
    lab.trainer("student", scout).cool_down(student_course(lab, scout, recaller, ranker, lists), epochs=1)
    rows = lab.rng.permutation(len(lists))[:_SCOUTED_LISTS]
    student.keep_best_fields(scout, lists.query(lab.samples.timeline.snapshot, rows), lists.candidates(rows))


def _train_jointly(lab: Lab, student: Student, recaller: Recaller, ranker: Ranker) -> None:
    """A new click model learns beside the student, for as long as the ranker's did, and takes its place."""
    clicks = ranker.restart_clicks(lab.schema)
    settings = lab.config.distillation
    impressions = ImpressionCourse(student, clicks, recaller.retriever, lab.samples, settings, lab.rng)
    course = JointCourse(ClickCourse(clicks, lab.samples, lab.rng, lab.config.clicks.use_position), impressions)
    trainer = lab.trainer("clicks", nn.ModuleList([clicks, student]))
    loss = trainer.cool_down(lab.budget("clicks").cut(course), lab.job.choices("teacher")["clicks"])
    validation.calibrate(clicks, lab.held_slates)
    lab.job.report("student", 1, {"loss": loss})
