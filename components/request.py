"""What goes into the funnel and what comes out, in the user's own ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from recfunnel.components.errors import UserError

Scalar = str | float | bool
Condition = Scalar | Sequence[Scalar] | Mapping[Any, float | None]


def require_text(id_: object) -> None:
    """A number would match no id, and so pass silently for an unknown one."""
    if not isinstance(id_, str):
        raise UserError(f"Ids are strings: give '{id_}', not {id_!r}.")


@dataclass(frozen=True)
class Request:
    """Who asks, in what context, and when, in epoch seconds. With no time, it is the end of the log.

    `filter` maps item columns to a value, a list of values or `{"min": ..., "max": ...}`. `recent_items`
    count as the user's latest clicks, oldest first. `user_features` override columns of their profile.
    """

    user_id: str | None = None
    context: Mapping[str, Scalar | None] = field(default_factory=dict)
    at: float | None = None
    filter: Mapping[str, Condition] = field(default_factory=dict)
    recent_items: Sequence[str] = ()
    user_features: Mapping[str, Scalar | Sequence[Scalar] | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.user_id is not None:
            require_text(self.user_id)
        for item_id in self.recent_items:
            require_text(item_id)


@dataclass(frozen=True)
class Ranking:
    """Items, best first, each with its score and the channel that proposed it.

    `chances` are those of a click, if the ranker was asked and has a click model.
    """

    item_ids: list[str]
    scores: list[float]
    sources: list[str]
    chances: list[float] | None = None
