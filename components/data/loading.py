"""From the config to the clean tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.config.sources import TableSource
from recfunnel.components.data.conditions import keep_rows
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.delimited import split_type
from recfunnel.components.data.events import read_clicks, read_events, read_log_files
from recfunnel.components.data.ids import without_decimals
from recfunnel.components.data.reading import FILE, describe_absence, read_files, stacked
from recfunnel.components.data.schema import Column, given_names, table_columns
from recfunnel.components.data.source import Source
from recfunnel.components.data.values import flattened
from recfunnel.components.errors import UserError

_FOOTER = r"(?i)^((grand )?totals?|sum|```):?$"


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
    float_ids: tuple[str, ...]

    @classmethod
    def read(cls, config: Config, root: Path, *, every_column: bool = False) -> Self:
        """Of the log's columns that the config does not use, only the names are kept, unless `every_column`."""
        settings = config.events
        log = read_log_files(root, settings, every_column)
        clicks = read_clicks(root, settings, every_column)
        users = _Table.read("users", root, config.users, settings.user, USER) if config.users else None
        items = _Table.read("items", root, config.items, settings.item, ITEM) if config.items else None
        mended = {
            key: _mend_ids([(file, logged) for file in log + clicks] + (table.id_columns() if table else []))
            for key, logged, table in ((USER, settings.user, users), (ITEM, settings.item, items))
        }
        notes, float_ids = (*mended[USER], *mended[ITEM]), tuple(filter(mended.get, mended))
        events = read_events(config, Source("events", settings.path, stacked(log), notes=notes), clicks)
        return cls(events, users.source(events) if users else None, items.source(events) if items else None, float_ids)

    def all(self) -> list[Source]:
        return [source for source in (self.events, self.users, self.items) if source is not None]

    def dataset(self) -> Dataset:
        events = self.events.typed
        if CLICKED not in events.columns:
            events = events.with_columns(pl.lit(True).alias(CLICKED))
        return Dataset(
            events if events[TIME].is_sorted() else events.sort(TIME, maintain_order=True),
            _with_display_columns(self.users) if self.users else None,
            _with_display_columns(self.items) if self.items else None,
            float_ids=self.float_ids,
        )


@dataclass(frozen=True)
class _Table:
    """The files of the users or of the items, as text."""

    name: str
    settings: TableSource
    columns: Sequence[Column]
    files: list[pl.DataFrame]

    @classmethod
    def read(cls, name: str, root: Path, settings: TableSource, key_in_events: str, key: str) -> Self:
        columns = table_columns(settings, key_in_events, key)
        return cls(name, settings, columns, read_files(root, settings, name, given_names(columns)))

    def id_columns(self) -> list[tuple[pl.DataFrame, str]]:
        return [(file, self.columns[0].given) for file in self.files]

    def source(self, events: Source) -> Source:
        table = Source(self.name, self.settings.path, stacked(self.files))
        table = keep_rows(table, self.settings.where).without_repeats().typed_as(self.columns)
        key = self.columns[0]
        if key.name not in table.typed.columns or key.name not in events.typed.columns:
            return table
        ids = table.typed[key.name]
        is_footer = ids.str.contains(_FOOTER) & table.text[FILE].is_last_distinct()
        return table.leave_out(is_footer & ~events.holds(ids), "of totals", key) if is_footer.any() else table


def _mend_ids(places: Sequence[tuple[pl.DataFrame, str]]) -> list[str]:
    """Respells in place the columns that hold one kind of id, and says which changed."""
    places = [(file, name) for file, name in places if name in file.columns]
    notes = []
    for (file, name), ids in zip(places, without_decimals([file[name] for file, name in places]), strict=True):
        if (written := file[name].first(ignore_nulls=True)) != (read := ids.first(ignore_nulls=True)):
            notes.append(
                f"{file[FILE][0]}: the ids in '{name}' were saved as floats, so {written!r} is read as {read!r}."
            )
            file.replace_column(file.get_column_index(name), ids)
    return notes


def _with_display_columns(source: Source) -> pl.DataFrame:
    taken = {name for column in source.columns for name in (column.given, column.name)}
    others = [name for name in source.header if name and split_type(name)[0] not in taken]
    return source.typed.with_columns(flattened(source.text[name]).alias(split_type(name)[0]) for name in others)


def _refuse_faults(source: Source) -> None:
    """Stop at the first thing that would break the promises of `Dataset`."""
    for column in source.columns:
        if column.given not in source.header:
            raise UserError(f"{source.pattern} {describe_absence(column.given, source.header)}.")
        values = source.typed[column.name]
        faulty = values.is_null() if column.required else source.unreadable(column)
        if column.required and source.name != "events":
            faulty |= values.is_duplicated()
        if faulty.any():
            places = ", ".join(map(str, source.examples(faulty.arg_true(), column)))
            raise UserError(
                f"'{column.given}' cannot be used in {faulty.sum():,} of the {source.name}: {places}. "
                "`recfunnel validate` says why."
            )
