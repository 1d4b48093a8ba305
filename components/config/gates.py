"""What a version must show to go live."""

from recfunnel.components.config.section import Section


class GateSettings(Section):
    pass


class DriftSettings(Section):
    pass
