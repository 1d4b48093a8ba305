"""Our side of a race: one model, trained alone on the whole log, and its answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.random import Generator
from torch import nn

from benchmarks.peers.laps import TOP, Lap, Stopwatch
from recfunnel.components.arrays import Floats, Ints, padded
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.columns import ITEM, REQUEST, USER
from recfunnel.components.config import Config, load_config
from recfunnel.components.config.models import Learning
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.data.reading import read_table, spelled
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.learning.loop import Course, Trainer
from recfunnel.components.live.queries import live_query
from recfunnel.components.rank.clicks import ClickCourse
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.rank.teacher_training import TeacherCourse
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.recall.retriever import Retriever
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.request import Request
from recfunnel.components.sampling.samples import Samples

_PAIRS_AT_ONCE = 16_384
_REQUESTS_AT_ONCE = 256


@dataclass(frozen=True)
class Entrant:
    """An untrained model. `answer` takes the task's folder, and is for after training."""

    model: nn.Module
    settings: Learning
    course: Course
    answer: Callable[[Path], pl.DataFrame]


def recall(samples: Samples, config: Config, rng: Generator) -> Entrant:
    snapshot = samples.timeline.snapshot
    model = FactorizationMachine(snapshot.schema, config.recall)

    def answer(task: Path) -> pl.DataFrame:
        retriever = Retriever.build(model, snapshot, config.recall.exact_up_to)
        return _top_lists(
            task,
            snapshot,
            _REQUESTS_AT_ONCE,
            lambda query: retriever.search(query, TOP, config.serving.exclude),
        )

    return Entrant(model, config.recall, RecallCourse(model, samples, config, rng), answer)


def teacher(samples: Samples, config: Config, rng: Generator) -> Entrant:
    """With no recall before it, the teacher scores the whole catalogue."""
    snapshot = samples.timeline.snapshot
    model = Ranker(snapshot.schema, config).teacher
    assert model, "the config has no deep teacher"
    listed = np.flatnonzero(snapshot.items.listed).astype(np.int32)

    def choose(query: Query) -> Candidates:
        items = np.tile(listed, (len(query), 1))
        scores = model.forward(query, items, query.crosses(items)).numpy()
        barred = query.history.excluded(items, config.serving.exclude)
        return Candidates.recalled(items, scores, Channel.GIVEN).without(barred).best(TOP)

    def answer(task: Path) -> pl.DataFrame:
        return _top_lists(task, snapshot, _PAIRS_AT_ONCE // len(listed) + 1, choose)

    return Entrant(model, config.teacher, TeacherCourse(model, samples, config, rng), answer)


def clicks(samples: Samples, config: Config, rng: Generator) -> Entrant:
    snapshot = samples.timeline.snapshot
    model = Ranker(snapshot.schema, config).clicks
    assert model, "the task has no impressions"

    def score(query: Query, items: Ints) -> Floats:
        return model.forward(query, items, query.crosses(items)).numpy()

    def answer(task: Path) -> pl.DataFrame:
        return _scored_slates(task, snapshot, config.events.context, score)

    return Entrant(model, config.clicks, ClickCourse(model, samples, rng, config.clicks.use_position), answer)


MODELS = {"recall": recall, "teacher": teacher, "clicks": clicks}


def laps(model: str, task: Path, out: Path, epoch_counts: Iterable[int]) -> Iterator[Lap]:
    """Each lap trains from scratch, as the learning rates fall to zero over a given number of epochs."""
    config = load_config(task / "recfunnel.toml")
    dataset = load_dataset(config, task)

    def run(epochs: int) -> tuple[Entrant, float, float]:
        preparing, training = Stopwatch(), Stopwatch()
        torch.manual_seed(config.training.seed)
        with preparing.running():
            samples = Samples.draw(Corpus.build(dataset, config).whole, config)
        with training.running():
            entrant = MODELS[model](samples, config, np.random.default_rng(config.training.seed))
            Trainer(entrant.model, entrant.settings).cool_down(entrant.course, epochs)
        return entrant, preparing.seconds, training.seconds

    run(epochs=1)  # Compiles the kernels.
    for epochs in epoch_counts:
        entrant, preparing, training = run(epochs)
        path = out / f"ours-{epochs}.csv"
        with torch.inference_mode():
            entrant.answer(task).write_csv(path)
        yield Lap(epochs, preparing, training, str(path))


def _top_lists(task: Path, snapshot: Snapshot, at_once: int, choose: Callable[[Query], Candidates]) -> pl.DataFrame:
    rows = []
    for part in spelled(read_table(task / "ask_users.csv", [USER])).iter_slices(at_once):
        chosen = choose(live_query(snapshot, [Request(user_id) for user_id in part[USER]]))
        for user_id, items in zip(part[USER], chosen.items, strict=True):
            item_ids = snapshot.items.vocabulary.ids(items[items > 0])
            rows += [(user_id, item_id, rank) for rank, item_id in enumerate(item_ids, 1)]
    return pl.DataFrame(rows, [USER, ITEM, "rank"], orient="row")


def _scored_slates(
    task: Path, snapshot: Snapshot, context: tuple[str, ...], score: Callable[[Query, Ints], Floats]
) -> pl.DataFrame:
    asked = spelled(read_table(task / "ask_slates.csv", [REQUEST, USER, ITEM, *context]))
    parts = []
    for slates in asked.group_by(REQUEST, USER, *context).agg(ITEM).iter_slices(_REQUESTS_AT_ONCE):
        requests = [Request(row[USER], {name: row[name] for name in context}) for row in slates.to_dicts()]
        rows, lengths = slates.explode(ITEM), slates[ITEM].list.len().to_numpy().astype(np.int64)
        items = padded(snapshot.items.vocabulary.numbers(rows[ITEM]), lengths)
        scores = score(live_query(snapshot, requests), items)[np.arange(items.shape[1]) < lengths[:, None]]
        parts.append(rows.select(REQUEST, ITEM, score=pl.Series(scores)))
    return pl.concat(parts)
