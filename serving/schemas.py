"""The bodies of requests and responses."""

import time
import uuid
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from recfunnel.components.config.serving import Exclude
from recfunnel.components.data.times import parse_time
from recfunnel.components.request import Request

Timestamp = Annotated[float, BeforeValidator(lambda value: parse_time(str(value)), json_schema_input_type=float | str)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    user_id: str | None = Field(None, description="Absent for an anonymous visitor.")
    context: dict[str, str | bool | int | float | None] = Field({}, description="By the config's names.")
    timestamp: Timestamp | None = Field(None, description="Epoch seconds or ISO 8601. The default is now.")
    dry_run: bool = Field(False, description="Marks a request whose result no one is shown.")

    def to_request(self) -> Request:
        return Request(self.user_id, self.context, time.time() if self.timestamp is None else self.timestamp)


class RecommendBody(Body):
    n: int = Field(20, ge=1, le=1_000, strict=True)
    exclude: Exclude | None = Field(None, description="The default is the config's.")


class RecallBody(RecommendBody):
    n: int = Field(20, ge=1, le=10_000, strict=True)


class RankBody(Body):
    item_ids: list[str] = Field(max_length=10_000)


class ItemBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: str
    n: int = Field(20, ge=1, le=1_000, strict=True)


class Item(BaseModel):
    item_id: str
    score: float
    source: str


class User(BaseModel):
    user_id: str
    score: float


class Answer(BaseModel):
    request_id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    model_version: int
    arm: Literal["champion"] = "champion"


class ItemList(Answer):
    items: list[Item] = Field(description="Best first.")


class UserList(Answer):
    users: list[User] = Field(description="Best first.")
