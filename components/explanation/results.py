"""What an explanation says. Nothing here needs torch, so that the service can describe it before it loads."""

from dataclasses import dataclass
from typing import Literal

MODEL = "recall"
"""The model whose score is split: the factorization machine of the first stage."""

# Two fields that are not among the schema's.
PAST_CLICKS = "history.items"
TREND = "trend"

Outcome = Literal[
    "recommended",
    "unknown_item",
    "hidden",
    "filtered",
    "already_seen",
    "not_recalled",
    "cut_by_prerank",
    "outranked",
    "spaced_out",
]
CohortKind = Literal["clicks", "false-positives", "false-negatives"]


@dataclass(frozen=True, slots=True)
class Part:
    """One term of the score: a field's own weight, or the dot product of two fields."""

    fields: tuple[str, ...]
    value: float


@dataclass(frozen=True, slots=True)
class PastClick:
    """`value` is its share of the parts that have the field `history.items`."""

    item_id: str
    title: str | None
    value: float


@dataclass(frozen=True, slots=True)
class Step:
    """The item's `rank` `of` those that a stage chose from, and how many of them the stage `kept`.

    If the item never `reached` the stage, this is how it would have done there. `rank` is null where only a
    pass over a large catalogue could tell, and for an item that the re-ranker did not place.
    """

    stage: Literal["recall", "prerank", "rank", "rerank"]
    score: float
    rank: int | None
    of: int
    kept: int
    reached: bool
    passed: bool


@dataclass(frozen=True)
class Fate:
    """`source` is the channel that proposed the item, if one did."""

    outcome: Outcome
    reason: str
    source: str | None
    stages: list[Step]


@dataclass(frozen=True)
class Explanation:
    """`parts` sum to `score`, which is that of `model`, and come largest first. An unknown item has neither.

    `features` has the value that the model saw in each field. A `new_user` is one with no id that training
    met and no history.
    """

    user_id: str | None
    item_id: str
    title: str | None
    new_user: bool
    fate: Fate
    model: str
    score: float | None
    parts: list[Part]
    clicks: list[PastClick]
    features: dict[str, str | None]


@dataclass(frozen=True)
class CohortExplanation:
    """Means over `size` pairs of a request and an item. `parts` sum to `score` less `reference_score`.

    That is the score of the same requests for the items that `reference` describes.
    """

    cohort: str
    size: int
    model: str
    score: float
    reference: str
    reference_score: float
    parts: list[Part]
