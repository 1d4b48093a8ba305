"""Where the event log is, and how its rows are read."""

from pydantic import PositiveFloat, SecretStr

from recfunnel.components.config.section import Section


class LogSettings(Section):
    url: SecretStr | None = None  # It may hold a password, and configs travel with bundles and runs.
    attribution_minutes: PositiveFloat = 60
