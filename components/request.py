"""What goes into the funnel and what comes out, in the user's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recfunnel.components.errors import UserError


def require_text(id_: object) -> None:
    """A number would match no id, and so pass silently for an unknown one."""
    if not isinstance(id_, str):
        raise UserError(f"Ids are strings: give '{id_}', not {id_!r}.")


@dataclass(frozen=True)
class Request:
    """Who asks, in what context, and when, in epoch seconds. With no time, it is the end of the log."""

    user_id: str | None = None
    context: Mapping[str, str | float | bool | None] = field(default_factory=dict)
    at: float | None = None

    def __post_init__(self) -> None:
        if self.user_id is not None:
            require_text(self.user_id)


@dataclass(frozen=True)
class Ranking:
    """Items, best first, each with its score and the channel that proposed it."""

    item_ids: list[str]
    scores: list[float]
    sources: list[str]
