"""Where the data is, what its columns mean and what is asked of it."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, field_validator, model_validator

from recfunnel.components.config.section import Section

Features = Annotated[tuple[str, ...], Field(max_length=300)]


class FileSource(Section):
    """Files of one shape. `columns` stands in for a header row, and `where` keeps the rows that meet it."""

    path: str = Field(min_length=1)
    encoding: str | None = None
    sheet: str | None = None
    columns: tuple[str, ...] = ()
    where: str | None = None

    @field_validator("encoding")
    @classmethod
    def _know_the_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"'{name}' is not an encoding such as cp1252, shift_jis or gb18030") from None
        return name

    @field_validator("columns")
    @classmethod
    def _name_each_column_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        _refuse_repeats(names)
        return names


class ClicksSource(FileSource):
    """Clicks that are kept apart from their impressions. Columns are named as in the events unless said here."""

    user: str | None = None
    item: str | None = None
    time: str | None = None
    request: str | None = None


class EventsSource(FileSource):
    user: str = "user_id"
    item: str = "item_id"
    time: str | Literal[False] = "timestamp"
    time_format: str | None = None
    timezone: str = "UTC"
    label: str | None = None
    clicks: ClicksSource | None = None
    shown: str | None = None
    list_separator: str = Field(default="|", min_length=1)
    request: str | None = None
    event_id: str | None = None
    position: str | None = None
    dwell: str | None = None
    score: str | None = None
    disliked: str | None = None
    context: Features = ()

    @field_validator("timezone")
    @classmethod
    def _know_the_zone(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError(f"'{name}' is not a time zone such as Europe/Berlin")
        return name

    @model_validator(mode="after")
    def _keep_outcomes_out_of_context(self) -> Self:
        _refuse_repeats([self.user, self.item, self.time or None, self.label, self.event_id, *self.context])
        outcomes = {self.position, self.dwell, self.score, self.disliked, self.shown}.intersection(self.context)
        if outcomes:
            raise ValueError(f"'{outcomes.pop()}' is not known at request time, so it cannot be context")
        return self

    @model_validator(mode="after")
    def _tell_clicks_in_one_way(self) -> Self:
        if sum(map(bool, (self.label, self.clicks, self.shown))) > 1:
            raise ValueError("label, clicks and shown each say what was clicked; set only one")
        return self


class TableSource(FileSource):
    """The users or the items, keyed by the same column as in the events unless `key` names another."""

    key: str | None = None
    categorical: Features = ()
    numeric: Features = ()
    lists: Features = ()
    list_separator: str = Field(default="|", min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _split_atomic_files_at_spaces(cls, given: Any) -> Any:
        is_atomic = isinstance(given, dict) and str(given.get("path")).endswith((".user", ".item"))
        return {"list_separator": " "} | given if is_atomic else given

    @model_validator(mode="after")
    def _give_each_column_one_type(self) -> Self:
        _refuse_repeats(self.features)
        return self

    @property
    def features(self) -> tuple[str, ...]:
        return (*self.categorical, *self.numeric, *self.lists)


class CheckSettings(Section):
    """Where a project can loosen the data checks."""

    skip_incomplete_events: bool = False
    max_unknown_item_share: float = Field(default=0.25, ge=0, le=1)
    trusted_features: tuple[str, ...] = ()


def _refuse_repeats(columns: Iterable[str | None]) -> None:
    named = [column for column in columns if column is not None]
    for column in named:
        if named.count(column) > 1:
            raise ValueError(f"the column '{column}' is named twice; a column has one role")
