"""One version: all that the funnel needs, in one folder that never changes."""

import shutil
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from recfunnel.components import manifest
from recfunnel.components.arrays import Floats, leave_room, map_array
from recfunnel.components.candidates import Channel
from recfunnel.components.config import Config
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.learning.weights import load_weights, save_weights
from recfunnel.components.live.postings import Postings
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.audience import audience_vectors
from recfunnel.components.recall.channels import Recaller
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.index import Index
from recfunnel.components.recall.retriever import Retriever

ROOM = 1 / 16
"""Left after each array that has a row for each item, so that upserts extend it in place."""

_ITEM_ARRAYS = ("*_vectors.npy", "snapshot/trends.npy", "snapshot/items/features/*.npy", "snapshot/items/listed.npy")


@dataclass(frozen=True)
class Bundle:
    """`save` computes `postings` and `audience_vectors`, for workers to share. Without them, a funnel makes its own."""

    config: Config
    snapshot: Snapshot
    recaller: Recaller
    student: Student
    student_vectors: Floats
    ranker: Ranker
    evaluation: Evaluation | None = None
    postings: Postings | None = None
    audience_vectors: Floats | None = None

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
        """Compute the item vectors and the index. Past `exact_up_to` items, the student's are rounded to 16 bits."""
        snapshot = snapshot.present()
        recaller = Recaller.build(recall, snapshot, config)
        kind = np.float32 if len(recaller.retriever.index) <= config.recall.exact_up_to else np.float16
        return cls(config, snapshot, recaller, student, catalog_vectors(student, snapshot, kind), ranker, evaluation)

    def save(self, folder: Path, weights_from: Path | None = None) -> None:
        """`folder` appears whole or not at all. It shares the files of a sealed folder that has the same weights."""
        draft = folder.with_name(f"{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        self.snapshot.save(draft / "snapshot")
        Postings.of_likely_filters(self.catalog.table).save(draft / "postings")
        (draft / "config.json").write_text(self.config.model_dump_json(indent=2), encoding="utf-8")
        if self.evaluation:
            (draft / "evaluation.json").write_text(self.evaluation.model_dump_json(indent=2), encoding="utf-8")
        save_search(self.recaller, draft)
        np.save(draft / "student_vectors.npy", self.student_vectors)
        np.save(draft / "audience.npy", audience_vectors(self.recaller.retriever, self.snapshot))
        for path in chain.from_iterable(map(draft.glob, _ITEM_ARRAYS)):
            leave_room(path, ROOM)
        if not weights_from:
            save_weights(self.recaller.retriever.model, draft / "recall.safetensors")
            save_weights(self.student, draft / "student.safetensors")
            save_weights(self.ranker, draft / "ranker.safetensors")
        manifest.seal(draft, manifest.share(weights_from, "*.safetensors", draft) if weights_from else {})
        draft.rename(folder)

    @classmethod
    def load(cls, folder: Path, whole_at: float = 0) -> Self:
        manifest.verify(folder, whole_at)
        config, snapshot = _read(Config, folder / "config.json"), Snapshot.load(folder / "snapshot")
        schema, evaluation, audience = snapshot.schema, folder / "evaluation.json", folder / "audience.npy"
        return cls(
            config,
            snapshot,
            load_recaller(folder, config, schema),
            load_weights(lambda: new_student(schema, config), folder / "student.safetensors"),
            map_array(folder / "student_vectors.npy"),
            load_weights(lambda: Ranker(schema, config), folder / "ranker.safetensors"),
            _read(Evaluation, evaluation) if evaluation.exists() else None,
            Postings.load(folder / "postings"),
            map_array(audience) if audience.exists() else None,
        )


def save_recaller(recaller: Recaller, folder: Path) -> None:
    save_weights(recaller.retriever.model, folder / "recall.safetensors")
    save_search(recaller, folder)


def load_recaller(folder: Path, config: Config, schema: Schema) -> Recaller:
    model = load_weights(lambda: FactorizationMachine(schema, config.recall), folder / "recall.safetensors")
    return load_search(folder, config, model)


def load_search(folder: Path, config: Config, model: FactorizationMachine) -> Recaller:
    indexes = {Channel[path.stem.upper()]: Index.load(path) for path in folder.glob("*.faiss")}
    retriever = Retriever(model, map_array(folder / "recall_vectors.npy"), indexes.pop(Channel.U2I))
    return Recaller(config, retriever, indexes)


def save_search(recaller: Recaller, folder: Path) -> None:
    np.save(folder / "recall_vectors.npy", recaller.retriever.vectors)
    for channel, index in {Channel.U2I: recaller.retriever.index, **recaller.indexes}.items():
        index.save(folder / f"{channel.name.lower()}.faiss")


def _read[Record: BaseModel](kind: type[Record], path: Path) -> Record:
    """The file is as it was written, so whatever is wrong with it is a difference between releases."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        [fault, *_] = error.errors()
        raise UserError(
            f"The bundle {path.parent} was written by another release of recfunnel. Install that one, or train again."
            f"\n  {': '.join([path.name, *map(str, fault['loc']), fault['msg'].removeprefix('Value error, ')])}"
        ) from error
