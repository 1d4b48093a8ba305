"""One version: all that the funnel needs, in one folder that never changes."""

import shutil
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import ValidationError

from recfunnel.components import manifest
from recfunnel.components.arrays import Floats, leave_room, map_array
from recfunnel.components.candidates import Channel
from recfunnel.components.config import Config
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.learning.weights import load_weights, save_weights
from recfunnel.components.live.postings import Postings
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.index import Index
from recfunnel.components.recall.retriever import Retriever

ROOM = 1 / 16
"""Left after each array that has a row for each item, so that upserts extend it in place."""

_ITEM_ARRAYS = ("*_vectors.npy", "snapshot/trends.npy", "snapshot/items/features/*.npy", "snapshot/items/listed.npy")


@dataclass(frozen=True)
class Bundle:
    config: Config
    snapshot: Snapshot
    recaller: Recaller
    student: Student
    student_vectors: Floats
    ranker: Ranker
    evaluation: Evaluation | None = None
    postings: Postings | None = None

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

    def save(self, folder: Path, weights_from: Path | None = None) -> None:
        """`folder` appears whole or not at all. It shares the files of a saved bundle that has the same weights."""
        draft = folder.with_name(f"{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        self.snapshot.save(draft / "snapshot")
        Postings.of_likely_filters(self.catalog.table).save(draft / "postings")
        (draft / "config.json").write_text(self.config.model_dump_json(indent=2), encoding="utf-8")
        if self.evaluation:
            (draft / "evaluation.json").write_text(self.evaluation.model_dump_json(indent=2), encoding="utf-8")
        np.save(draft / "recall_vectors.npy", self.recaller.retriever.vectors)
        np.save(draft / "student_vectors.npy", self.student_vectors)
        for channel, index in {Channel.U2I: self.recaller.retriever.index, **self.recaller.indexes}.items():
            index.save(draft / f"{channel.name.lower()}.faiss")
        for path in chain.from_iterable(map(draft.glob, _ITEM_ARRAYS)):
            leave_room(path, ROOM)
        if not weights_from:
            save_weights(self.recaller.retriever.model, draft / "recall.safetensors")
            save_weights(self.student, draft / "student.safetensors")
            save_weights(self.ranker, draft / "ranker.safetensors")
        manifest.seal(draft, manifest.share(weights_from, "*.safetensors", draft) if weights_from else {})
        draft.rename(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest.verify(folder)
        try:
            return cls._read(folder)
        except ValidationError as error:
            place = ".".join(map(str, (fault := error.errors()[0])["loc"]))
            cause = fault["msg"].removeprefix("Value error, ")
            raise UserError(
                f"The bundle {folder} was written by another release of recfunnel. Install that one, or train again."
                f"\n  {error.title} {place}: {cause}"
            ) from error

    @classmethod
    def _read(cls, folder: Path) -> Self:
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
            Postings.load(folder / "postings"),
        )
