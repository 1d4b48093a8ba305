"""How requests are answered."""

from typing import Literal

from pydantic import PositiveInt

from recfunnel.components.config.section import Section

Exclude = Literal["clicked", "shown", "none"]


class ServingSettings(Section):
    exclude: Exclude = "clicked"
    recall_candidates: PositiveInt = 1000
    prerank_candidates: PositiveInt = 100
    repeat_candidates: PositiveInt = 100
