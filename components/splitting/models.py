"""The kit and the parts of work on a snapshot's own requests."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.bundle import load_recaller, save_recaller
from recfunnel.components.config import Config
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.learning.weights import load_weights, save_weights
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.channels import Recaller


@dataclass(frozen=True)
class Models:
    snapshot: Snapshot
    recaller: Recaller
    ranker: Ranker | None = None

    def save(self, folder: Path) -> None:
        self.snapshot.save(folder / "snapshot")
        (folder / "config.json").write_text(self.recaller.config.model_dump_json(), encoding="utf-8")
        save_recaller(self.recaller, folder)
        np.savez(folder / "upserts.npz", changed=self.recaller.retriever.changed, added=self.recaller.added)
        if self.ranker:
            save_weights(self.ranker, folder / "ranker.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        snapshot, weights = Snapshot.load(folder / "snapshot"), folder / "ranker.safetensors"
        config = Config.model_validate_json((folder / "config.json").read_bytes())
        with np.load(folder / "upserts.npz") as upserts:
            recaller = load_recaller(folder, config, snapshot.schema).with_changes(**upserts)
        ranker = load_weights(lambda: Ranker(snapshot.schema, config), weights) if weights.exists() else None
        return cls(snapshot, recaller, ranker)


@dataclass(frozen=True)
class Asked:
    """A query without the snapshot that its histories point into, and so small enough to send."""

    fields: Bags
    starts: Ints
    ends: Ints
    now: Floats
    periods: Ints

    @classmethod
    def of(cls, query: Query) -> Self:
        return cls(query.fields, query.history.starts, query.history.ends, query.now, query.periods)

    def query(self, snapshot: Snapshot) -> Query:
        return Query(snapshot, self.fields, snapshot.histories.view(self.starts, self.ends), self.now, self.periods)
