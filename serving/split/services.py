"""The three stages as BentoML services."""

import bentoml
import numpy as np
from numpy.typing import NDArray

from recfunnel.serving.arguments import ServiceArguments
from recfunnel.serving.options import SERVICE_OPTIONS

_OPTIONS = SERVICE_OPTIONS | {
    "traffic": {"timeout": 5},
    # Or BentoML closes its connection after every 100 calls, under any call that is still going on.
    "runner_connection": {"max_requests": 2**62, "max_age": 1e12},
}


class _StageService:
    stage: str

    def __init__(self) -> None:
        from recfunnel.serving.split.host import StageHost

        self._host = StageHost(self.stage, ServiceArguments.given().log_url)

    @bentoml.api
    async def prepare(self, folder: str) -> bool:
        """Starts loading a bundle, and says whether it is ready."""
        return self._host.prepare(folder)

    @bentoml.api
    async def run(self, folder: str, method: str, message: np.ndarray) -> np.ndarray:
        answer: NDArray[np.uint8] = np.frombuffer(self._host.call(folder, method, message.tobytes()), np.uint8)
        return answer


@bentoml.service(**_OPTIONS)
class Recall(_StageService):
    stage = "recall"


@bentoml.service(**_OPTIONS)
class PreRank(_StageService):
    stage = "prerank"


@bentoml.service(**_OPTIONS)
class Rank(_StageService):
    stage = "rank"
