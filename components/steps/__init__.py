"""The steps of training, in order. Each reads what earlier ones left in the job's folder."""

from recfunnel.components.job import Job, Reporter
from recfunnel.components.steps.finish import evaluate, refit, write_bundle
from recfunnel.components.steps.mining import mine_negatives
from recfunnel.components.steps.models import train_recall, train_teacher
from recfunnel.components.steps.preparation import build_features, draw_samples
from recfunnel.components.steps.student import distil_student

IN_ORDER = (
    build_features,
    draw_samples,
    train_recall,
    train_teacher,
    distil_student,
    mine_negatives,
    evaluate,
    refit,
    write_bundle,
)

__all__ = [
    "IN_ORDER",
    "Job",
    "Reporter",
    "build_features",
    "distil_student",
    "draw_samples",
    "evaluate",
    "mine_negatives",
    "refit",
    "train_recall",
    "train_teacher",
    "write_bundle",
]
