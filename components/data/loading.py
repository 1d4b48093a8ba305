"""From the config to the clean tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.config.sources import TableSource
from recfunnel.components.data.conditions import keep_rows
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.delimited import split_type
from recfunnel.components.data.events import click_names, read_events
from recfunnel.components.data.ids import without_decimals
from recfunnel.components.data.reading import FILE, describe_absence, read_files, stacked
from recfunnel.components.data.schema import Column, event_columns, table_columns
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

    @classmethod
    def read(cls, config: Config, root: Path) -> Self:
        settings = config.events
        files = {"events": read_files(root, settings, "events", _given(event_columns(settings)))}
        patterns = {"events": settings.path}
        if settings.clicks:
            names = click_names(settings, settings.clicks)
            found = read_files(root, settings.clicks, "events", names)
            files["clicks"] = [
                file.drop(set(names.values()) - set(names), strict=False).rename(names, strict=False) for file in found
            ]
            patterns["clicks"] = settings.clicks.path

        tables: dict[str, tuple[TableSource, list[Column]]] = {}
        notes = []
        for name, table, logged, key in (
            ("users", config.users, settings.user, USER),
            ("items", config.items, settings.item, ITEM),
        ):
            ids = [(file, logged) for log in ("events", "clicks") for file in files.get(log, ())]
            if table:
                columns = table_columns(table, logged, key)
                tables[name], patterns[name] = (table, columns), table.path
                files[name] = read_files(root, table, name, _given(columns))
                ids += [(file, columns[0].given) for file in files[name]]
            notes += _mend_ids(ids)

        text = {name: Source(name, patterns[name], stacked(files.pop(name))) for name in patterns}
        events = read_events(config, replace(text.pop("events"), notes=tuple(notes)), text.get("clicks"))
        typed = {name: _read_table(text[name], *table, events) for name, table in tables.items()}
        return cls(events, typed.get("users"), typed.get("items"))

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


def _given(columns: Sequence[Column]) -> set[str]:
    return {column.given for column in columns}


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


def _read_table(table: Source, settings: TableSource, columns: Sequence[Column], events: Source) -> Source:
    table = keep_rows(table, settings.where).without_repeats().typed_as(columns)
    key = columns[0]
    if key.name not in table.typed.columns or key.name not in events.typed.columns:
        return table
    ids = table.typed[key.name]
    is_footer = ids.str.contains(_FOOTER) & (table.text[FILE] != table.text[FILE].shift(-1)).fill_null(True)
    if is_footer.any():
        table = table.leave_out(is_footer & ~events.holds(ids), "at the foot of the table", key)
    return table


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
