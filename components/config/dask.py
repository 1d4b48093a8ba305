"""Where the work that splits by user is done."""

from recfunnel.components.config.section import Section


class DaskSettings(Section):
    address: str | None = None
