"""From the clean tables to samples."""

import logging

from recfunnel.components.bundle import Bundle
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.job import Job
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.steps.needs import check_needs
from recfunnel.components.warm.start import NEW_REQUESTS, Unfit, WarmStart, rehearsed

logger = logging.getLogger(__name__)


def build_features(job: Job) -> None:
    """On a warm start, it also leaves the grown models and the choices that they inherit."""
    dataset = Dataset.load(job.dataset_folder)
    warm = _warm_start(job, dataset)
    corpus = warm.corpus if warm else Corpus.build(dataset, job.config, job.folder / "features")
    check_needs(job.config, corpus.whole)
    job.save("features", warm.choices if warm else {})


def _warm_start(job: Job, dataset: Dataset) -> WarmStart | None:
    if job.start is None:
        return None
    job.seeded("features")
    try:
        warm = WarmStart.of(Bundle.load(job.start), dataset, job.config, job.folder / "features")
        for name, grow in warm.models.items():
            job.save("features", None, **{name: grow()})
    except (Unfit, UserError) as reason:  # A damaged champion must not stop its own replacement.
        logger.info("Training from scratch, not from the champion: %s", reason)
        return None
    logger.info("Starting from the champion's weights")
    return warm


def draw_samples(job: Job) -> None:
    samples = draw(job, job.corpus().past)
    if not len(samples.positives):
        raise UserError("No click is left to train on. Check sampling.min_dwell_ms and events.disliked.")
    samples.save(job.folder / "samples")


def draw(job: Job, timeline: Timeline) -> Samples:
    """All that `timeline` offers, or on a warm start only what it rehearses."""
    if not (inherited := job.choices("features")):
        return Samples.draw(timeline, job.config)
    rng = job.seeded(f"replay of {len(timeline.requests)}")
    return Samples.draw(timeline, job.config, rehearsed(timeline, inherited[NEW_REQUESTS], rng))
