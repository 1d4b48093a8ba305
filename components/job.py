"""One training run's folder, through which its steps pass their results."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from recfunnel.components.config import Config
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.schema import Schema
from recfunnel.components.learning import ranks
from recfunnel.components.learning.weights import load_weights, save_weights
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.prerank.student import Student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.splitting import IN_PROCESS, Workers

Reporter = Callable[[str, int, Mapping[str, float]], None]


@dataclass(frozen=True)
class Job:
    """Each step writes only to its own subfolder, so a step can be run again without those before it.

    `report` hears of each epoch or round: its stage, its number and its metrics.
    `start` is a bundle's folder, whose weights the models start from in place of random ones.
    """

    folder: Path
    config: Config
    report: Reporter
    start: Path | None = None
    workers: Workers = IN_PROCESS

    @property
    def dataset_folder(self) -> Path:
        return self.folder / "dataset"

    def seeded(self, step: str) -> Generator:
        """Seed torch and a generator for one step, whatever ran before it."""
        rng = np.random.default_rng([self.config.training.seed, zlib.crc32(step.encode())])
        torch.manual_seed(rng.integers(2**63))
        return rng

    def corpus(self) -> Corpus:
        return Corpus.load(self.folder / "features")

    def samples(self, corpus: Corpus) -> Samples:
        return Samples.load(self.folder / "samples", corpus.past)

    def save(self, step: str, choices: Mapping[str, int] | None = None, **models: nn.Module) -> None:
        """Keep a step's models, and the `choices` that it made on validation. Of several ranks, the first does."""
        if not ranks.is_first():
            return
        folder = self.folder / step
        folder.mkdir(exist_ok=True)
        (folder / "choices.json").write_text(json.dumps(choices or {}))
        for name, model in models.items():
            save_weights(model, folder / f"{name}.safetensors")

    def choices(self, step: str) -> dict[str, int]:
        return dict(json.loads((self.folder / step / "choices.json").read_text()))

    def recall(self, step: str, schema: Schema) -> FactorizationMachine:
        return load_weights(lambda: FactorizationMachine(schema, self.config.recall), self._weights(step, "recall"))

    def ranker(self, step: str, schema: Schema) -> Ranker:
        return load_weights(lambda: Ranker(schema, self.config), self._weights(step, "ranker"))

    def student(self, step: str, schema: Schema) -> Student:
        return load_weights(lambda: new_student(schema, self.config), self._weights(step, "student"))

    def models(self, step: str, schema: Schema) -> tuple[FactorizationMachine, Student, Ranker]:
        return self.recall(step, schema), self.student(step, schema), self.ranker(step, schema)

    def _weights(self, step: str, name: str) -> Path:
        return self.folder / step / f"{name}.safetensors"
