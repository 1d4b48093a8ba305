"""How a route finds its process's worker, without importing torch where there is none."""

from typing import TYPE_CHECKING

import bentoml

if TYPE_CHECKING:
    from recfunnel.serving.worker import Worker


def worker() -> Worker:
    found: Worker = bentoml.get_current_service().worker
    return found
