"""What runs unattended, and when."""

from pydantic import Field, PositiveInt

from recfunnel.components.config.section import Section


class ScheduleSettings(Section):
    """Cron lines. An empty one leaves its deployment to be run by hand."""

    train: str = "30 3 * * *"
    refresh: str = "0 * * * *"
    gate: str = "15 */8 * * *"
    guardrails: str = "*/5 * * * *"
    timezone: str = "UTC"
    name: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    keep_versions: PositiveInt = 5
