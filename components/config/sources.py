"""Where the data is, what its columns mean and what is asked of it."""

from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator

from recfunnel.components.config.section import Section


class EventsSource(Section):
    path: str = Field(min_length=1)
    user: str = "user_id"
    item: str = "item_id"
    time: str = "timestamp"
    time_format: str | None = None
    label: str | None = None
    request: str | None = None
    event_id: str | None = None
    position: str | None = None
    dwell: str | None = None
    score: str | None = None
    disliked: str | None = None
    context: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _keep_outcomes_out_of_context(self) -> Self:
        _refuse_repeats([self.user, self.item, self.time, self.label, self.event_id, *self.context])
        if outcomes := {self.position, self.dwell, self.score, self.disliked}.intersection(self.context):
            raise ValueError(f"'{outcomes.pop()}' is not known at request time, so it cannot be context")
        return self


class TableSource(Section):
    """The users or the items, keyed by the same column as in the events unless `key` names another."""

    path: str = Field(min_length=1)
    key: str | None = None
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    list_separator: str = Field(default="|", min_length=1)

    @model_validator(mode="after")
    def _give_each_column_one_type(self) -> Self:
        _refuse_repeats([*self.categorical, *self.numeric, *self.lists])
        return self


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
