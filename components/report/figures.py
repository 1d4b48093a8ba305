"""What is measured for a report. It is stored as JSON, and reading it needs no model."""

from collections.abc import Sequence

from pydantic import BaseModel

from recfunnel.components.config.serving import ServingSettings
from recfunnel.components.evaluation.results import Evaluation

QUALITY_TO_KEEP = 0.99


class Estimate(BaseModel, frozen=True):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


class Segment(BaseModel, frozen=True):
    """The mean ndcg of the funnel and of the baseline that does best here. Too few users give no `lead`."""

    users: int
    funnel: float
    baseline_name: str
    baseline: float
    lead: Estimate | None


class Stage(BaseModel, frozen=True):
    """It passes on a mean of `items` for a user, among which is the share `found` of their later clicks."""

    items: float
    found: float


class Counts(BaseModel, frozen=True):
    """Candidate counts, and the share of the present quality that they keep. With no pre-rank, the two are equal."""

    recall: int
    prerank: int
    kept: Estimate

    @property
    def is_enough(self) -> bool:
        return self.kept.low >= QUALITY_TO_KEEP


class Bin(BaseModel, frozen=True):
    """Impressions that were given a like chance of a click."""

    impressions: int
    predicted: float
    observed: Estimate


class Figures(BaseModel, frozen=True):
    """From the held-out slice, and the models as they were before they trained on through it.

    `head_items` are the fewest that took half of the earlier clicks, and they fill `head_places` of the lists.
    `tried` ends with the present counts. `fields` has the share of a list that changes when a field is shuffled.
    """

    evaluation: Evaluation
    serving: ServingSettings
    stages: dict[str, Stage]
    segments: dict[str, Segment]
    head_items: int
    head_places: float
    tried: list[Counts]
    suggested: Counts | None
    calibration: list[Bin]
    fields: dict[str, float]


def trusted(tried: Sequence[Counts]) -> list[Counts]:
    """Those that are enough, as are all larger ones: among many tries, a lone success may be luck."""
    return [
        each
        for each in tried
        if all(other.is_enough for other in tried if other.recall >= each.recall and other.prerank >= each.prerank)
    ]
