"""The three stages as BentoML services. The entry service holds them in its own process."""

from functools import cache

import bentoml

from recfunnel.components.bundle import Bundle
from recfunnel.components.funnel import Funnel
from recfunnel.components.stages import PreRankStage, RankStage, RecallStage
from recfunnel.serving.arguments import ServiceArguments


@cache
def _shared_bundle() -> Bundle:
    return Bundle.load(ServiceArguments.given().bundle.absolute())


@bentoml.service
class Recall(RecallStage):
    def __init__(self) -> None:
        super().__init__(_shared_bundle())


@bentoml.service
class PreRank(PreRankStage):
    def __init__(self) -> None:
        super().__init__(_shared_bundle())


@bentoml.service
class Rank(RankStage):
    def __init__(self) -> None:
        super().__init__(_shared_bundle())


def funnel_of_services() -> Funnel:
    """`bentoml.depends` would give each stage a process, a socket that accepts pickle, and a hop's delay."""
    return Funnel(_shared_bundle(), recall=Recall(), prerank=PreRank(), rank=Rank())
