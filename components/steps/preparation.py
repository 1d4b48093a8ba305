"""From the clean tables to samples."""

from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.job import Job
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.steps.needs import check_needs


def build_features(job: Job) -> None:
    corpus = Corpus.build(Dataset.load(job.dataset_folder), job.config)
    check_needs(job.config, corpus.whole)
    corpus.save(job.folder / "features")


def draw_samples(job: Job) -> None:
    samples = Samples.draw(job.corpus().past, job.config)
    if not len(samples.positives):
        raise UserError("No click is left to train on. Check sampling.min_dwell_ms and events.disliked.")
    samples.save(job.folder / "samples")
