"""The bodies of requests, and their limits."""

import time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, model_validator

from recfunnel.components.config.serving import Exclude
from recfunnel.components.data.times import parse_time
from recfunnel.components.log.records import Event
from recfunnel.components.request import Request

MAX_BODY_BYTES = 4 * 2**20
MAX_LIST = 10_000
_MAX_COLUMNS = 256
_MAX_ID_BYTES = 1024  # So that any two fit in a row of a PostgreSQL index.
_CLOCK_SKEW_SECONDS = 3600
_NO_NUL = r"^[^\x00]*$"  # PostgreSQL cannot store one.


def _parsed_time(given: object) -> float:
    return parse_time(str(given))


def _storable(id_: str) -> str:
    if len(id_.encode()) > _MAX_ID_BYTES:
        raise ValueError(f"an id may have at most {_MAX_ID_BYTES:,} bytes")
    return id_


def _not_in_the_future(moment: float) -> float:
    """A clock that is a little ahead is put right, so that the log never runs ahead of the wall."""
    now = time.time()
    if moment > now + _CLOCK_SKEW_SECONDS:
        raise ValueError("it is over an hour in the future")
    return min(moment, now)


def _not_unset(moment: float) -> float:
    if moment <= 0:
        raise ValueError("it is not after the start of 1970; leave it out to mean now")
    return moment


Timestamp = Annotated[
    float,
    BeforeValidator(_parsed_time, json_schema_input_type=float | str),
    AfterValidator(_not_in_the_future),
]
AnyId = Annotated[str, Field(max_length=_MAX_ID_BYTES, pattern=_NO_NUL)]
Id = Annotated[AnyId, Field(min_length=1), AfterValidator(_storable)]
Name = Annotated[str, Field(max_length=256, pattern=r"^[^\x00^*][^\x00]*$")]  # Polars reads * and ^ as patterns.
Scalar = Annotated[str, Field(max_length=65_536, pattern=_NO_NUL)] | StrictBool | int | float
Scalars = Annotated[list[Scalar], Field(max_length=MAX_LIST)]
Columns = dict[Name, Scalar | Scalars | None]
Count = Annotated[int, Field(ge=1, le=1_000, strict=True)]
Filter = Annotated[
    dict[Name, Scalar | Scalars | dict[Literal["min", "max"], float | None]],
    Field(max_length=32, description="Any of the values, in all of the columns."),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _take_null_for_absent(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None or name not in cls.model_fields}


class Visit(Body):
    user_id: Annotated[AnyId, AfterValidator(_storable)] | None = Field(
        None, description="Absent for an anonymous visitor."
    )
    context: dict[Name, Scalar | None] = Field({}, max_length=_MAX_COLUMNS, description="By the config's names.")
    recent_items: list[AnyId] = Field([], max_length=1_000, description="Count as the latest clicks, oldest first.")
    user_features: Columns = Field({}, max_length=_MAX_COLUMNS, description="Override the user's own.")
    timestamp: Timestamp = Field(default_factory=time.time, description="Epoch seconds or ISO 8601.")
    dry_run: StrictBool = Field(False, description="Logs no exposure.")

    def to_request(self, conditions: Filter | None = None) -> Request:
        asked = self.context, self.timestamp, conditions or {}, self.recent_items, self.user_features
        return Request(self.user_id or None, *asked)


class RecommendBody(Visit):
    n: Count = 20
    filter: Filter = {}
    exclude: Exclude | None = Field(None, description="The default is the config's.")


class RecallBody(RecommendBody):
    n: int = Field(20, ge=1, le=MAX_LIST, strict=True)


class RankBody(Visit):
    item_ids: list[AnyId] = Field(max_length=MAX_LIST)


class AudienceBody(Body):
    item_id: AnyId
    n: Count = 20


class SimilarBody(AudienceBody):
    filter: Filter = {}


class ReportedEvent(Body):
    user_id: Id
    item_id: Id
    type: Literal["click", "impression"]
    event_id: Id | None = Field(None, description="A repeated one counts once, so a retry is safe.")
    request_id: Id | None = Field(None, description="Of the answer that the item came from.")
    timestamp: Annotated[Timestamp, AfterValidator(_not_unset)] = Field(
        default_factory=time.time, description="Epoch seconds or ISO 8601."
    )
    dwell_ms: float | None = Field(None, ge=0, le=1e12)

    def to_event(self) -> Event:
        clicked = self.type == "click"
        return Event(self.user_id, self.item_id, clicked, self.timestamp, self.event_id, self.request_id, self.dwell_ms)


class EventsBody(Body):
    events: list[ReportedEvent] = Field(max_length=MAX_LIST)


class Upsert(Body):
    """Columns that are left out keep their values, and null empties one."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: Columns

    @model_validator(mode="after")
    def _limit_columns(self) -> Self:
        if len(self.columns) > _MAX_COLUMNS:
            raise ValueError(f"a row may have at most {_MAX_COLUMNS} columns")
        return self

    @property
    def columns(self) -> Columns:
        return self.__pydantic_extra__


class ItemUpsert(Upsert):
    item_id: Id
    hidden: bool | None = None


class UserUpsert(Upsert):
    user_id: Id


class ItemsBody(Body):
    items: list[ItemUpsert] = Field(max_length=MAX_LIST)


class UsersBody(Body):
    users: list[UserUpsert] = Field(max_length=MAX_LIST)


class ForgetBody(Body):
    user_id: Id
