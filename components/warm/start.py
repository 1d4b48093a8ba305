"""Whether a retrain can start from an earlier version, and with what."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator
from torch import nn

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import CLICKED, TIME
from recfunnel.components.config import Config
from recfunnel.components.config.recipe import recipe_of
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.holdout import HeldOutLists
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.warm.growth import Growth

CHOSEN_AT = "chosen_at"  # The end of the log from which validation chose, in the last training from scratch.
NEW_REQUESTS = "new_requests"

MIN_NEW_CLICKS = 200
_MAX_NEW_SHARE = 1 / 3
_MAX_REMOVED_SHARE = 0.02
_OLD_PER_NEW = 3


class Unfit(Exception):
    """Says why training must start from scratch."""


@dataclass(frozen=True)
class WarmStart:
    """`models` make the earlier version's, grown, so that one at a time need be in memory.

    `choices` are its own, and the count of NEW_REQUESTS.
    """

    corpus: Corpus
    models: dict[str, Callable[[], nn.Module]]
    choices: dict[str, int]

    @classmethod
    def of(cls, earlier: Bundle, dataset: Dataset, config: Config, folder: Path | None = None) -> Self:
        if recipe_of(earlier.config) != recipe_of(config):
            raise Unfit("the settings or the fields have changed")
        assert earlier.evaluation, "a trained version has one"
        choices = earlier.evaluation.choices
        times = dataset.events[TIME].to_numpy()
        _check_turnover(earlier.snapshot, choices[CHOSEN_AT], times)
        _check_removals(earlier.snapshot, times)
        corpus = _hold_out_the_unseen(earlier.snapshot.end, dataset, config, folder)
        schema = corpus.schema
        growth = Growth.between(earlier.snapshot, corpus.whole.snapshot, dataset.reborn_since(earlier.snapshot.read_at))
        models: dict[str, Callable[[], nn.Module]] = {
            "recall": lambda: _grown(
                earlier.recaller.retriever.model, FactorizationMachine(schema, config.recall), growth
            ),
            "student": lambda: _grown(earlier.student, new_student(schema, config), growth),
            "ranker": lambda: _grown(earlier.ranker, Ranker(schema, config), growth),
        }
        new_requests = int(np.count_nonzero(corpus.whole.requests.times > earlier.snapshot.end))
        return cls(corpus, models, choices | {NEW_REQUESTS: new_requests})


def rehearsed(timeline: Timeline, new_requests: int, rng: Generator) -> Ints:
    """The last requests, among a few times as many from all over the log, which keep a model from forgetting."""
    requests = np.arange(len(timeline.requests))
    return np.union1d(requests[-new_requests:], rng.permutation(requests)[: _OLD_PER_NEW * new_requests])


def _grown(old: nn.Module, new: nn.Module, growth: Growth) -> nn.Module:
    if old.state_dict().keys() != new.state_dict().keys():
        raise Unfit("the data now calls for other layers")
    growth.carry(old, new)
    return new


def _check_turnover(earlier: Snapshot, chosen_at: float, times: Floats) -> None:
    """A chain of warm starts ends once a good part of the log is newer than its choices, or was filled in since."""
    filled_in = max(int((times <= earlier.end).sum()) - len(earlier.histories.items), 0)
    if (times > chosen_at).sum() + filled_in > _MAX_NEW_SHARE * len(times):
        raise Unfit("over a third of the log has arrived since the last training from scratch")


def _check_removals(earlier: Snapshot, times: Floats) -> None:
    """No rehearsal unlearns events that were taken out, such as a bot's. Older ones may roll off any source."""
    since = np.quantile(earlier.histories.times, 2 / 3)
    learned = np.count_nonzero(earlier.histories.times > since)
    if np.count_nonzero((times > since) & (times <= earlier.end)) < (1 - _MAX_REMOVED_SHARE) * learned:
        raise Unfit(f"over {_MAX_REMOVED_SHARE:.0%} of its newer events have been taken out of the log")


def _hold_out_the_unseen(end: float, dataset: Dataset, config: Config, folder: Path | None) -> Corpus:
    """The earlier version has learned all up to `end`, so only newer events can judge what starts from it.

    At most half of them are held out. The rest give the gate a model that has really been updated.
    """
    is_new = dataset.events[TIME].filter(dataset.events[CLICKED]).to_numpy() > end
    if is_new.sum() < MIN_NEW_CLICKS:
        raise Unfit(f"under {MIN_NEW_CLICKS} clicks are new to it, which are too few to judge by")
    corpus = Corpus.build(
        dataset, config.updated(training={"holdout": min(config.training.holdout, is_new.mean() / 2)}), folder
    )
    if corpus.whole.requests.times[np.append(corpus.held_out, corpus.stand_ins)].min() <= end:
        raise Unfit("it has seen a part of the held-out slice")
    try:
        HeldOutLists(corpus, config.serving.exclude)
    except UserError as error:  # The longer slice of a whole training may well have some.
        raise Unfit("none of the newest clicks could be recommended, so they cannot judge it") from error
    return corpus
