"""The models that learn from the log itself."""

from functools import partial

from recfunnel.components.evaluation import validation
from recfunnel.components.job import Job
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.steps.lab import Lab


def train_recall(job: Job) -> None:
    lab = Lab.open(job, "recall")
    model = job.recall("features", lab.schema) if lab.is_warm else FactorizationMachine(lab.schema, lab.config.recall)
    quality = partial(validation.recall_quality, model, lab.held_lists, lab.config)
    job.save("recall", {"recall": lab.fit("recall", model, lab.recall_course(model), quality)}, recall=model)


def train_teacher(job: Job) -> None:
    """The relevance model, the click model and their blend with recall."""
    lab = Lab.open(job, "teacher")
    ranker = job.ranker("features", lab.schema) if lab.is_warm else Ranker(lab.schema, lab.config).eval()
    epochs = {}
    check = validation.RankerCheck(lab.recaller(job.recall("recall", lab.schema)), lab.held_lists)
    if teacher := ranker.teacher:
        quality = partial(check.teacher_quality, teacher)
        epochs["teacher"] = lab.fit("teacher", teacher, lab.teacher_course(teacher), quality)
    if clicks := ranker.clicks:
        quality = partial(validation.click_quality, clicks, lab.held_slates)
        epochs["clicks"] = lab.fit("clicks", clicks, lab.click_course(clicks), quality)
        validation.calibrate(clicks, lab.held_slates)
    if not lab.is_warm:
        job.report("blend", 0, check.choose_blend(ranker))
    job.save("teacher", epochs, ranker=ranker)
