"""The models as they are judged: before their refit, and knowing only the past.

Their item vectors and indexes take long to build for a large catalogue, so the evaluation leaves them in the job's
folder for the offline gate and the report.
"""

import numpy as np

from recfunnel.components.arrays import map_array
from recfunnel.components.bundle import Bundle, load_search, save_search
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.job import Job

_MODELS, _FOLDER = "mining", "evaluated"


def assemble_evaluated(job: Job, corpus: Corpus) -> Bundle:
    bundle = Bundle.assemble(job.config, corpus.past.snapshot, *job.models(_MODELS, corpus.schema))
    (folder := job.folder / _FOLDER).mkdir(exist_ok=True)
    save_search(bundle.recaller, folder)
    np.save(folder / "student_vectors.npy", bundle.student_vectors)
    return bundle


def load_evaluated(job: Job, corpus: Corpus) -> Bundle:
    folder, (recall, student, ranker) = job.folder / _FOLDER, job.models(_MODELS, corpus.schema)
    recaller, vectors = load_search(folder, job.config, recall), map_array(folder / "student_vectors.npy")
    return Bundle(job.config, corpus.past.snapshot.present(), recaller, student, vectors, ranker)
