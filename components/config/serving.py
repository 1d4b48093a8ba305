"""How requests are answered."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from recfunnel.components.config.section import Section

Exclude = Literal["clicked", "shown", "none"]
Count = Annotated[int, Field(ge=1, le=10_000)]
Quota = Annotated[int, Field(ge=0, le=1_000)]


class ServingSettings(Section):
    exclude: Exclude = "clicked"
    recall_candidates: Count = 1000
    prerank_candidates: Count = 100
    prerank: bool = True


class ChannelSettings(Section):
    """How many candidates each channel adds to recall's own, and which items recall may return."""

    buy_again: Quota = 100
    i2i: Quota = 0
    u2u2i: Quota = 0
    trending: Quota = 0
    new_items: Quota = 0
    min_clicks: NonNegativeInt = 0
    days: PositiveFloat = 7


class SpacingRule(Section):
    """At `most` this many items with one value of `column` in any `window` places."""

    column: str
    most: PositiveInt = 1
    window: Annotated[int, Field(ge=2, le=1_000)] = 2


class RerankSettings(Section):
    spacing: Annotated[tuple[SpacingRule, ...], Field(max_length=8)] = ()
    diversity: Annotated[float, Field(ge=0, lt=1)] = 0.0
