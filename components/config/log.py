"""Where the event log is, and how its rows are read."""

import os

from pydantic import PositiveFloat, PositiveInt, SecretStr

from recfunnel.components.config.section import Section

LOG_VARIABLE = "RECFUNNEL_LOG_URL"


class LogSettings(Section):
    url: SecretStr | None = None  # It may hold a password, and configs travel with bundles and runs.
    attribution_minutes: PositiveFloat = 60
    max_rows: PositiveInt = 10_000_000

    @property
    def address(self) -> str | None:
        """The environment comes first, so that the password need not be in the file."""
        return os.environ.get(LOG_VARIABLE) or (self.url.get_secret_value() if self.url else None)
