"""What the data and a version must show to go live. docs/gates.md explains each setting."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from recfunnel.components.config.models import Share
from recfunnel.components.config.section import Section

Factor = Annotated[float, Field(gt=1)]
Loss = Annotated[float, Field(ge=0, lt=1)]


class GateSettings(Section):
    # Release checks and the offline gate.
    latency_ms: PositiveFloat = 100
    min_index_kept: Share = 0.8
    min_prerank_kept: Share = 0.5
    offline_tolerance: Share = 0.05

    # The live experiment.
    first_enrolment: Annotated[float, Field(gt=0, le=1)] = 0.2
    ramp_hours: NonNegativeFloat = 24
    min_days: NonNegativeFloat = 7
    max_days: PositiveFloat = 14
    harm_check_hours: NonNegativeFloat = 24
    min_users: Annotated[int, Field(ge=2)] = 1000
    min_clicks: PositiveInt = 100
    quiet_hours: PositiveFloat = 24
    stale_days: NonNegativeFloat = 7
    tolerated_loss: Loss = 0.02

    # Its statistics.
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    expected_lift: PositiveFloat = 0.05
    impression_cap: PositiveInt = 200
    covariate_days: NonNegativeFloat = 14

    # Its guardrails.
    mismatch_odds: Factor = 1000
    max_extra_errors: Loss = 0.01
    max_slowdown: Factor = 2

    @model_validator(mode="after")
    def _end_after_the_start(self) -> Self:
        if self.max_days < max(self.min_days, self.ramp_hours / 24):
            raise ValueError("max_days is shorter than min_days or ramp_hours, so no challenger could win")
        return self


class DriftSettings(Section):
    volume_factor: Factor = 3
    click_rate_factor: Factor = 1.6
    max_null_rise: Share = 0.2
    max_shift: Share = 0.4
    ignore: tuple[str, ...] = ()
    stalled_hours: NonNegativeFloat = 36
