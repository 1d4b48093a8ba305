"""From the config to the clean tables."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.config.sources import TableSource
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.reading import describe_absence
from recfunnel.components.data.schema import event_columns, table_columns
from recfunnel.components.data.source import Source
from recfunnel.components.data.values import flattened
from recfunnel.components.errors import UserError

IN_THE_FUTURE = "dated in the future"
_CLOCK_SKEW_SECONDS = 300


def load_dataset(config: Config, root: Path) -> Dataset:
    """The clean tables of the project in `root`. `validate_data` judges them too, and says more."""
    sources = Sources.read(config, root)
    for source in sources.all():
        _refuse_faults(source)
    return sources.dataset()


@dataclass(frozen=True)
class Sources:
    """A project's tables, read but not yet judged."""

    events: Source
    users: Source | None
    items: Source | None

    @classmethod
    def read(cls, config: Config, root: Path) -> Self:
        def table(name: str, source: TableSource | None, key_in_events: str, key: str) -> Source | None:
            if source is None:
                return None
            return Source.read(name, root, source.path, table_columns(source, key_in_events, key))

        return cls(
            _read_events(config, root),
            table("users", config.users, config.events.user, USER),
            table("items", config.items, config.events.item, ITEM),
        )

    def all(self) -> list[Source]:
        return [source for source in (self.events, self.users, self.items) if source is not None]

    def dataset(self) -> Dataset:
        events = self.events.typed
        if CLICKED not in events.columns:
            events = events.with_columns(pl.lit(True).alias(CLICKED))
        return Dataset(
            events.sort(TIME, maintain_order=True),
            _with_display_columns(self.users) if self.users else None,
            _with_display_columns(self.items) if self.items else None,
        )


def _read_events(config: Config, root: Path) -> Source:
    events = Source.read("events", root, config.events.path, event_columns(config.events))
    if not events.has_all_columns:
        return events
    if config.checks.skip_incomplete_events:
        for column in events.columns:
            if column.required:
                events = events.leave_out(events.text[column.given].is_null(), f"with no '{column.given}'")
    future = events.typed[TIME] > time.time() + _CLOCK_SKEW_SECONDS
    return events.leave_out(future, IN_THE_FUTURE, events.column(TIME))


def _with_display_columns(source: Source) -> pl.DataFrame:
    taken = {name for column in source.columns for name in (column.given, column.name)}
    others = [name for name in source.header if name and name not in taken]
    return source.typed.with_columns(flattened(source.text[name]) for name in others)


def _refuse_faults(source: Source) -> None:
    """Stop at the first thing that would break the promises of `Dataset`."""
    for column in source.columns:
        if column.given not in source.header:
            raise UserError(f"{source.pattern} {describe_absence(column.given, source.header)}.")
        values = source.typed[column.name]
        faulty = values.is_null() & (source.text[column.given].is_not_null() | column.required)
        if column.required and source.name != "events":
            faulty |= values.is_duplicated()
        if faulty.any():
            places = ", ".join(map(str, source.examples(faulty.arg_true(), column)))
            raise UserError(
                f"'{column.given}' cannot be used in {faulty.sum():,} of the {source.name}: {places}. "
                "`recfunnel validate` says why."
            )
