"""The bodies of responses."""

from typing import NotRequired, TypedDict

from recfunnel.components.experiment import Arm
from recfunnel.components.request import Ranking


class Item(TypedDict):
    item_id: str
    score: float
    source: str


class User(TypedDict):
    user_id: str
    score: float


class Answer(TypedDict):
    """`degraded` names the stages that failed, and is absent if none did."""

    request_id: str
    model_version: int
    arm: Arm
    degraded: NotRequired[list[str]]


class ItemList(Answer):
    items: list[Item]


class UserList(Answer):
    users: list[User]


class Receipt(TypedDict):
    """How many rows were stored, and how many were known already."""

    accepted: int
    duplicates: NotRequired[int]


class Fault(TypedDict):
    loc: list[str | int]
    msg: str


class Refusal(TypedDict):
    error: str
    detail: NotRequired[list[Fault]]


def items_of(ranking: Ranking) -> list[Item]:
    rows = zip(ranking.item_ids, ranking.scores, ranking.sources, strict=True)
    return [{"item_id": item_id, "score": score, "source": source} for item_id, score, source in rows]
