"""The steps of training, in order. Each reads what earlier ones left in the job's folder."""

from pathlib import Path

from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.job import Job, Reporter
from recfunnel.components.learning import device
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


def run_all(
    dataset: Dataset, config: Config, folder: Path, report: Reporter = lambda *_: None, start: Path | None = None
) -> Path:
    """Train in this process, without the flow, and return the bundle's folder."""
    device.require(config.compute.device)
    job = Job(folder, config, report, start)
    dataset.save(job.dataset_folder)
    for step in IN_ORDER[:-1]:
        step(job)
    return write_bundle(job)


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
    "run_all",
    "train_recall",
    "train_teacher",
    "write_bundle",
]
