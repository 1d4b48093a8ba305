"""How the models are trained."""

from recfunnel.components.config.section import Section


class TrainingSettings(Section):
    seed: int = 0


class ModelSettings(Section):
    """The sections of the config that shape the models."""

    training: TrainingSettings = TrainingSettings()
