"""Where files are kept that several machines share."""

from recfunnel.components.config.section import Section


class StorageSettings(Section):
    url: str | None = None
