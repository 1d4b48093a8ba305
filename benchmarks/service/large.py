"""A bundle of a simulated catalogue of a million items.

Its models are the default ones, but untrained: time does not depend on what they know. The recall model's
tables are drawn at random, so items cluster by category and brand, and each user leans to one category.
"""

from pathlib import Path

import numpy as np
import polars as pl
import torch

from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.fm import FactorizationMachine

USERS, HEAVY_USERS = 20_000, 20
CATEGORIES = 1000
_EVENTS_PER_USER, _HEAVY_EVENTS = 40, 5000
_CONFIG = {
    "events": {"path": "events.csv", "label": CLICKED},
    "items": {"path": "items.csv", "categorical": ["category", "brand"], "numeric": ["price"]},
    "serving": {"recall_candidates": 10_000, "prerank_candidates": 1000, "exclude": "clicked"},
}


def write_bundle(folder: Path, items: int) -> None:
    rng, config = np.random.default_rng(0), Config.model_validate(_CONFIG)
    torch.manual_seed(0)
    corpus = Corpus.build(_dataset(items, rng), config)
    schema, snapshot = corpus.schema, corpus.whole.snapshot
    recall, student = FactorizationMachine(schema, config.recall).eval(), new_student(schema, config).eval()
    with torch.no_grad():
        latent = recall.items.latent.weight.normal_(0, 0.15)
        recall.items.linear.weight.normal_(0, 0.25)
        recall.users.latent.weight.normal_(0, 0.1)
        favourites = schema.items.starts["item.category"] + 1 + rng.integers(CATEGORIES, size=len(snapshot.users))
        recall.users.latent.weight[: len(favourites)] += 2 * latent[favourites]
    student.start_from(recall)
    Bundle.assemble(config, snapshot, recall, student, Ranker(schema, config).eval()).save(folder)


def _dataset(count: int, rng: np.random.Generator) -> Dataset:
    def named(prefix: str, numbers: np.ndarray) -> pl.Series:
        return prefix + pl.Series(numbers).cast(pl.String)

    items = {
        ITEM: named("i", np.arange(count)),
        "category": named("c", rng.integers(CATEGORIES, size=count)),
        "brand": named("b", rng.integers(5000, size=count)),
        "price": rng.uniform(0, 100, count),
    }
    usual = rng.integers(USERS, size=USERS * _EVENTS_PER_USER)
    heavy = np.arange(HEAVY_USERS).repeat(_HEAVY_EVENTS)
    events = {
        USER: pl.concat([named("u", usual), named("heavy", heavy)]),
        ITEM: named("i", np.append(count * rng.random(len(usual)) ** 3, rng.choice(count, len(heavy))).astype(int)),
        TIME: rng.uniform(1.7e9, 1.7e9 + 30 * 86_400, len(usual) + len(heavy)),
        CLICKED: np.append(rng.random(len(usual)) < 0.4, np.ones(len(heavy), bool)),
    }
    return Dataset(pl.DataFrame(events).sort(TIME), items=pl.DataFrame(items))
