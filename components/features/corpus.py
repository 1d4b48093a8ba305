"""The log twice: whole, and without the last slice, on which the models are judged."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from recfunnel.components import columns
from recfunnel.components.arrays import Bools, Ints, map_array
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import UserError
from recfunnel.components.features.entities import Entities, with_every_id
from recfunnel.components.features.schema import Schema
from recfunnel.components.features.timeline import Timeline, request_starts

_SHORT_LOG_SECONDS = 2 * 24 * 3600
_MIN_RETURNING_USERS = 50


@dataclass(frozen=True)
class Corpus:
    """`held_out` numbers the requests of `whole` that `past` lacks."""

    past: Timeline
    whole: Timeline
    held_out: Ints

    @property
    def schema(self) -> Schema:
        return self.whole.snapshot.schema

    @classmethod
    def build(cls, dataset: Dataset, config: Config) -> Self:
        events = dataset.events
        held = last_slice(events, config.training.holdout)
        past = events.filter(~held)
        if not (past[columns.CLICKED].any() and events.filter(held)[columns.CLICKED].any()):
            raise UserError("The clicks fall in too few requests to train on some and check on the rest.")
        user_table, listed_users = with_every_id(dataset.users, events[columns.USER])
        item_table, listed_items = with_every_id(dataset.items, events[columns.ITEM])
        schema = Schema.fit(config, past, user_table, item_table)
        users = Entities.encode("user", user_table, listed_users, schema.requests)
        # Names and addresses have no use here, and would travel with every bundle.
        users = replace(users, table=user_table.select(columns.USER))
        items = Entities.encode("item", item_table, listed_items, schema.items)
        whole = Timeline.build(events, schema, users, items, dataset.read_at)
        held_out = np.flatnonzero(held[whole.requests.first_events])
        return cls(Timeline.build(past, schema, users, items), whole, held_out)

    def save(self, folder: Path) -> None:
        self.past.save(folder / "past")
        self.whole.save(folder / "whole")
        np.save(folder / "held_out.npy", self.held_out)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Timeline.load(folder / "past"), Timeline.load(folder / "whole"), map_array(folder / "held_out.npy"))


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
