"""One version: all that the funnel needs, in one folder that never changes."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from recfunnel.components import manifest
from recfunnel.components.arrays import Floats, map_array
from recfunnel.components.candidates import Channel
from recfunnel.components.config import Config
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.learning.weights import load_weights, save_weights
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.index import Index
from recfunnel.components.recall.retriever import Retriever


@dataclass(frozen=True)
class Bundle:
    config: Config
    snapshot: Snapshot
    recaller: Recaller
    student: Student
    student_vectors: Floats
    ranker: Ranker
    evaluation: Evaluation | None = None

    @property
    def catalog(self) -> Entities:
        return self.snapshot.items

    @classmethod
    def assemble(
        cls,
        config: Config,
        snapshot: Snapshot,
        recall: FactorizationMachine,
        student: Student,
        ranker: Ranker,
        evaluation: Evaluation | None = None,
    ) -> Self:
        """Compute the item vectors and the index."""
        snapshot = snapshot.present()
        recaller = Recaller.build(recall, snapshot, config)
        return cls(config, snapshot, recaller, student, catalog_vectors(student, snapshot), ranker, evaluation)

    def save(self, folder: Path) -> None:
        """`folder` appears whole or not at all."""
        draft = folder.with_name(f"{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        self.snapshot.save(draft / "snapshot")
        (draft / "config.json").write_text(self.config.model_dump_json(indent=2), encoding="utf-8")
        if self.evaluation:
            (draft / "evaluation.json").write_text(self.evaluation.model_dump_json(indent=2), encoding="utf-8")
        save_weights(self.recaller.retriever.model, draft / "recall.safetensors")
        save_weights(self.student, draft / "student.safetensors")
        save_weights(self.ranker, draft / "ranker.safetensors")
        np.save(draft / "recall_vectors.npy", self.recaller.retriever.vectors)
        np.save(draft / "student_vectors.npy", self.student_vectors)
        for channel, index in {Channel.U2I: self.recaller.retriever.index, **self.recaller.indexes}.items():
            index.save(draft / f"{channel.name.lower()}.faiss")
        manifest.seal(draft)
        draft.rename(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest.verify(folder)
        config = Config.model_validate_json((folder / "config.json").read_bytes())
        snapshot = Snapshot.load(folder / "snapshot")
        schema, evaluation = snapshot.schema, folder / "evaluation.json"
        recall = load_weights(lambda: FactorizationMachine(schema, config.recall), folder / "recall.safetensors")
        indexes = {Channel[path.stem.upper()]: Index.load(path) for path in folder.glob("*.faiss")}
        retriever = Retriever(recall, map_array(folder / "recall_vectors.npy"), indexes.pop(Channel.U2I))
        return cls(
            config,
            snapshot,
            Recaller(config, retriever, indexes),
            load_weights(lambda: new_student(schema, config), folder / "student.safetensors"),
            map_array(folder / "student_vectors.npy"),
            load_weights(lambda: Ranker(schema, config), folder / "ranker.safetensors"),
            Evaluation.model_validate_json(evaluation.read_bytes()) if evaluation.exists() else None,
        )
