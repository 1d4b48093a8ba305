"""What validation found."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, TypedDict

import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.loading import Sources
from recfunnel.components.data.schema import FILE_ORDER
from recfunnel.components.data.source import Example, LeftOut, Source
from recfunnel.components.data.times import YEAR_1980, format_time
from recfunnel.components.errors import UserError


@dataclass(frozen=True)
class Check:
    """`message` is empty on a pass. On a failure it holds the column, the count and the examples."""

    name: str
    passed: bool
    message: str = ""
    column: str | None = None
    count: int | None = None
    examples: tuple[Example, ...] = ()


class Summary(TypedDict):
    """The log, without the rows that were left out. Times are ISO 8601, where it has any."""

    events: int
    clicks: int
    users: int
    items: int
    start: str | None
    end: str | None


def _no_events() -> Summary:
    return Summary(events=0, clicks=0, users=0, items=0, start=None, end=None)


@dataclass(frozen=True)
class DataReport:
    """`notes` are sentences on what did not stop validation. `dataset` is there only on a pass."""

    checks: tuple[Check, ...]
    summary: Summary = field(default_factory=_no_events)
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    dataset: Dataset | None = None

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def raise_if_failed(self) -> None:
        if faults := [check.message for check in self.checks if not check.passed]:
            raise UserError("\n  ".join(["The data did not pass validation:", *faults]))

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.summary,
            "passed": self.passed,
            "checks": [asdict(check) for check in self.checks],
            "left_out": [asdict(rows) for rows in self.left_out],
            "notes": list(self.notes),
        }


def summarise(events: Source) -> Summary:
    if not events.has_all_columns:
        return _no_events()
    log = events.typed
    start, end = log.select(start=pl.col(TIME).min(), end=pl.col(TIME).max()).row(0)
    if not _has_times(events):
        start = end = None
    return Summary(
        events=log.height,
        clicks=int(log[CLICKED].sum()) if CLICKED in log.columns else log.height,
        users=len(events.counts(USER)),
        items=len(events.counts(ITEM)),
        start=None if start is None else format_time(max(start, 0)),
        end=None if end is None else format_time(max(end, 0)),
    )


def take_notes(sources: Sources) -> Iterator[str]:
    for source in sources.all():
        yield from (*map(str, source.left_out), *source.notes)
    if not all(source.has_all_columns and source.typed.height for source in sources.all()):
        return
    for source in sources.all():
        for column in source.columns:
            values = source.typed[column.name]
            if source.text[column.given].is_null().all():
                yield f"{source.name}: '{column.given}' is empty in every row."
            elif values.dtype == pl.List and _looks_unsplit(values):
                yield f"{source.name}: no list in '{column.given}' has two entries. Is list_separator right?"
            elif column.is_feature and values.dtype == pl.String and (twins := _lookalikes(values)):
                yield f"{source.name}: in '{column.given}', {twins[0]!r} and {twins[1]!r} count as different values."
    log = sources.events.typed
    for table, key in ((sources.users, USER), (sources.items, ITEM)):
        if table and (unknown := sources.events.count_unknown_to(table, key)):
            yield f"events: {unknown:,} of {log.height:,} have an id that is not in the {table.name} table."
    if CLICKED in log.columns and log[CLICKED].all(ignore_nulls=False):
        yield "events: every label is a click, so this is a log of positives."
    if _has_times(sources.events) and (log[TIME] < YEAR_1980).all(ignore_nulls=False):
        yield "events: every time is before 1980. If the numbers are not epoch times, ages will be wrong."


def _has_times(events: Source) -> bool:
    return events.column(TIME).given != FILE_ORDER


def _looks_unsplit(lists: pl.Series) -> bool:
    return lists.list.len().max() == 1 and lists.list.first().str.contains("[,;|]").any()


def _lookalikes(categories: pl.Series) -> list[str]:
    """Spellings of one value that differ only in case, width or a full stop."""
    values = categories.unique().drop_nulls().sort()
    plain = values.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    twins = plain.filter(plain.is_duplicated())
    return values.filter(plain == twins[0]).to_list() if len(twins) else []
