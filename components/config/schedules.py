"""What runs unattended, and when."""

from recfunnel.components.config.section import Section


class ScheduleSettings(Section):
    pass
