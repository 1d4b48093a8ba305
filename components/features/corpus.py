"""The log twice: whole, and without the last slice, on which the models are judged."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components import columns
from recfunnel.components.arrays import Bools, Ints, map_array
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import JUDGED, Dataset
from recfunnel.components.durations import DAY
from recfunnel.components.errors import UserError
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.judging import can_check, is_a_trickle, judged
from recfunnel.components.features.numbering import numbered, with_every_id
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.timeline import Timeline, request_starts
from recfunnel.components.features.vocabulary import Vocabulary

_SHORT_LOG_SECONDS = 2 * DAY
_MIN_RETURNING_USERS = 50


@dataclass(frozen=True)
class Corpus:
    """`held_out` numbers the requests of `whole` that `past` lacks.

    Where too few of those are judged, the click model is checked on the `stand_ins`: the last requests that are.
    They stay in `past` as history, and are not judged there.
    """

    past: Timeline
    whole: Timeline
    held_out: Ints
    stand_ins: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def schema(self) -> Schema:
        return self.whole.snapshot.schema

    @classmethod
    def build(cls, dataset: Dataset, config: Config, folder: Path | None = None) -> Self:
        """With a `folder`, each part is saved there and mapped as soon as it is made, so that one is held at a time."""
        user_table = with_every_id(dataset.users, dataset.events[columns.USER])
        item_table = with_every_id(dataset.items, dataset.events[columns.ITEM])
        events = numbered(dataset.events, Vocabulary(user_table[columns.USER]), Vocabulary(item_table[columns.ITEM]))
        held = last_slice(events, config.training.holdout)
        events, earlier, standing_in = _with_judged_rows(events, held, config.training.holdout)
        if not (earlier[columns.CLICKED].any() and events[columns.CLICKED].filter(held).any()):
            raise UserError("The clicks fall in too few requests to train on some and check on the rest.")
        schema = Schema.fit(config, earlier, user_table, item_table)
        users = Entities.encode("user", user_table, schema.requests, dataset)
        # Names and addresses have no use here, and would travel with every bundle.
        users = replace(users, table=user_table.select(columns.USER))
        items = Entities.encode("item", item_table, schema.items, dataset)

        past = _kept(Timeline.build(earlier, schema, users, items), folder and folder / "past")
        del earlier
        whole = _kept(Timeline.build(events, schema, users, items, dataset.read_at), folder and folder / "whole")
        held_out, stand_ins = (np.flatnonzero(rows[whole.requests.first_events]) for rows in (held, standing_in))
        if folder:
            np.save(folder / "held_out.npy", held_out)
            np.save(folder / "stand_ins.npy", stand_ins)
        return cls(past, whole, held_out, stand_ins)

    @classmethod
    def load(cls, folder: Path) -> Self:
        past, whole = Timeline.load(folder / "past"), Timeline.load(folder / "whole")
        return cls(past, whole, map_array(folder / "held_out.npy"), np.load(folder / "stand_ins.npy"))


def _kept(timeline: Timeline, folder: Path | None) -> Timeline:
    if folder is None:
        return timeline
    timeline.save(folder)
    return Timeline.load(folder)


def _with_judged_rows(events: pl.DataFrame, held: Bools, share: float) -> tuple[pl.DataFrame, pl.DataFrame, Bools]:
    """The whole log and its past, judged as the click model may use them; and the rows of the stand-ins."""
    standing_in = np.zeros(len(events), np.bool_)
    if JUDGED not in events.columns:
        return events, events.filter(~held), standing_in
    if is_a_trickle(events.select(columns.CLICKED, JUDGED).filter(~held)):
        events = events.with_columns(pl.lit(False).alias(JUDGED))
    elif not can_check(events, held, share):
        counted = judged(events)
        standing_in[counted] = last_slice(events.filter(counted), share)
        standing_in = np.isin(began := request_starts(events), began[standing_in])
    return events, events.with_columns(pl.col(JUDGED) & pl.Series(~standing_in)).filter(~held), standing_in


def last_slice(events: pl.DataFrame, share: float) -> Bools:
    """The events of the requests that began after all but the last `share` of the clicks.

    In a log of under two days, time says little, so it is the last request of each returning user.
    """
    began = request_starts(events)
    if np.ptp(events[columns.TIME].to_numpy()) < _SHORT_LOG_SECONDS:
        start = pl.col("start")
        is_last = ((start == start.max()) & (start > start.min())).over(columns.USER)
        marked = events.select(columns.USER, start=pl.Series(began)).with_columns(last=is_last)
        if marked.filter("last")[columns.USER].n_unique() >= _MIN_RETURNING_USERS:
            return marked["last"].to_numpy()
    cut = np.quantile(began[events[columns.CLICKED].to_numpy()], 1 - share, method="higher")
    held: Bools = began >= cut
    return held
