"""How the models are trained. docs/models.md explains each setting."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from recfunnel.components.config.section import Section

Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=4, le=512, multiple_of=4)]


class TrainingSettings(Section):
    seed: NonNegativeInt = 0
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1


class SamplingSettings(Section):
    negatives: Annotated[int, Field(ge=2, le=16384)] = 512
    popularity_exponent: Share = 0.75


class Learning(Section):
    """With no `max_epochs`, the limit follows from the size of the log. Validation may stop training sooner."""

    max_epochs: PositiveInt | None = None
    learning_rate: PositiveFloat = 0.005
    embedding_rate: PositiveFloat = 0.07
    embedding_decay: NonNegativeFloat = 0.25
    damping: PositiveFloat = 0.1


class RecallSettings(Learning):
    width: Width = 64
    learning_rate: PositiveFloat = 0.02
    exact_up_to: NonNegativeInt = 100_000


class TeacherSettings(Learning):
    width: Width = 64
    layers: Annotated[int, Field(ge=1, le=6)] | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    embedding_rate: PositiveFloat = 0.06
    learning_rate: PositiveFloat = 0.003


class ClickSettings(Learning):
    weight: NonNegativeFloat = 1.0
    embedding_rate: PositiveFloat = 0.03


class StudentSettings(Learning):
    width: Width = 32
    max_epochs: PositiveInt | None = 3
    impression_weight: NonNegativeFloat = 0.1


class MiningSettings(Section):
    rounds: NonNegativeInt = 2


class ModelSettings(Section):
    """The sections of the config that shape the models."""

    training: TrainingSettings = TrainingSettings()
    sampling: SamplingSettings = SamplingSettings()
    recall: RecallSettings = RecallSettings()
    teacher: TeacherSettings = TeacherSettings()
    clicks: ClickSettings = ClickSettings()
    student: StudentSettings = StudentSettings()
    mining: MiningSettings = MiningSettings()
