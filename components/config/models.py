"""How the models are trained. docs/models.md explains each setting."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from recfunnel.components.config.section import Section

Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=4, le=512, multiple_of=4)]
PairLoss = Literal["bpr", "hinge"]


class TrainingSettings(Section):
    seed: NonNegativeInt = 0
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1


class SamplingSettings(Section):
    min_dwell_ms: NonNegativeFloat = 0
    skips: Literal["all", "above_click"] = "all"
    thinning: PositiveFloat | None = None
    negatives: Annotated[int, Field(ge=2, le=16384)] = 512
    popularity_exponent: Share = 0.75
    in_batch: bool = False
    skipped: bool = False
    hardest: Annotated[int, Field(ge=0, le=2)] = 0
    same_field: str | None = None


class Learning(Section):
    """With no `max_epochs`, the limit follows from the size of the log. Validation may stop training sooner."""

    max_epochs: PositiveInt | None = None
    learning_rate: PositiveFloat = 0.005
    embedding_rate: PositiveFloat = 0.07
    embedding_decay: NonNegativeFloat = 0.25
    damping: PositiveFloat = 0.1


class RecallSettings(Learning):
    learning_rate: PositiveFloat = 0.02
    embedding_decay: NonNegativeFloat = 0.15
    width: Width = 64
    loss: Literal["softmax"] | PairLoss = "softmax"
    margin: PositiveFloat = 1.0
    exact_up_to: NonNegativeInt = 100_000


class TeacherSettings(Learning):
    learning_rate: PositiveFloat = 0.003
    embedding_rate: PositiveFloat = 0.06
    method: Literal["deep", "fm"] = "deep"
    width: Width = 64
    layers: Annotated[int, Field(ge=1, le=6)] | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2


class ClickSettings(Learning):
    embedding_rate: PositiveFloat = 0.03
    use_position: bool = True


class BlendSettings(Section):
    click_weight: NonNegativeFloat = 1.0
    popularity_penalty: Share = 0.0


class StudentSettings(Learning):
    embedding_rate: PositiveFloat = 0.05
    embedding_decay: NonNegativeFloat = 0.0
    method: Literal["towers", "cold"] = "towers"
    width: Width = 64
    channels: Annotated[tuple[Literal["tower", "fm"], ...], Field(min_length=1, max_length=2)] = (
        "tower",
        "fm",
    )
    gate: Literal["none", "sigmoid", "relu"] = "none"
    shortcuts: Literal["none", "hidden", "fields"] = "hidden"
    shortcut_fields: tuple[str, ...] = ()
    fusion: Literal["concat", "project", "attention"] = "concat"
    auxiliary_weight: NonNegativeFloat = 0.0
    top: Literal["dot", "mlp"] = "dot"
    cold_fields: PositiveInt = 12

    @model_validator(mode="after")
    def _compare_like_with_like(self) -> Self:
        if self.auxiliary_weight and self.fusion == "concat":
            raise ValueError("auxiliary_weight needs fusion 'project' or 'attention'")
        return self


class DistillationSettings(Section):
    method: Literal["listwise", "pairs", "impressions", "joint"] = "listwise"
    pair_loss: PairLoss = "bpr"
    impression_weight: NonNegativeFloat = 0.03
    teacher_share: Share = 0.5
    soft_loss: Literal["bce", "mse"] = "bce"
    scores: Literal["teacher", "log"] = "teacher"
    warm_up_steps: NonNegativeInt = 50


class MiningSettings(Section):
    method: Literal["teacher", "ranks"] = "teacher"
    rounds: NonNegativeInt = 2


class ModelSettings(Section):
    """The sections of the config that shape the models."""

    training: TrainingSettings = TrainingSettings()
    sampling: SamplingSettings = SamplingSettings()
    recall: RecallSettings = RecallSettings()
    teacher: TeacherSettings = TeacherSettings()
    clicks: ClickSettings = ClickSettings()
    blend: BlendSettings = BlendSettings()
    student: StudentSettings = StudentSettings()
    distillation: DistillationSettings = DistillationSettings()
    mining: MiningSettings = MiningSettings()
