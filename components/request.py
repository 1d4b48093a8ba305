"""What goes into the funnel and what comes out, in the user's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    """Who asks, in what context, and when, in epoch seconds. With no time, it is the end of the log."""

    user_id: str | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    at: float | None = None


@dataclass(frozen=True)
class Ranking:
    """Items, best first, each with its score and the channel that proposed it."""

    item_ids: list[str]
    scores: list[float]
    sources: list[str]
