"""The models as they are judged: before their refit, and knowing only the past.

Their item vectors and indexes take long to build for a large catalogue, so the evaluation leaves them in the job's
folder for the offline gate and the report.
"""

import numpy as np

from recfunnel.components.arrays import map_array
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Channel
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.job import Job
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.index import Index
from recfunnel.components.recall.retriever import Retriever

_MODELS, _FOLDER = "mining", "evaluated"


def assemble_evaluated(job: Job, corpus: Corpus) -> Bundle:
    bundle = Bundle.assemble(job.config, corpus.past.snapshot, *job.models(_MODELS, corpus.schema))
    folder, retriever = job.folder / _FOLDER, bundle.recaller.retriever
    folder.mkdir(exist_ok=True)
    np.save(folder / "recall.npy", retriever.vectors)
    np.save(folder / "student.npy", bundle.student_vectors)
    for channel, index in {Channel.U2I: retriever.index, **bundle.recaller.indexes}.items():
        index.save(folder / f"{channel.name}.faiss")
    return bundle


def load_evaluated(job: Job, corpus: Corpus) -> Bundle:
    folder, (recall, student, ranker) = job.folder / _FOLDER, job.models(_MODELS, corpus.schema)
    indexes = {Channel[path.stem]: Index.load(path) for path in folder.glob("*.faiss")}
    retriever = Retriever(recall, map_array(folder / "recall.npy"), indexes.pop(Channel.U2I))
    recaller, snapshot = Recaller(job.config, retriever, indexes), corpus.past.snapshot.present()
    return Bundle(job.config, snapshot, recaller, student, map_array(folder / "student.npy"), ranker)
