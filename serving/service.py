"""The entry service: the only one that listens."""

import asyncio
import gc

import bentoml
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from recfunnel.serving import metrics, routes
from recfunnel.serving.access import AccessGuard
from recfunnel.serving.arguments import ServiceArguments
from recfunnel.serving.console import routes as console_routes
from recfunnel.serving.options import SERVICE_OPTIONS
from recfunnel.serving.schemas import MAX_BODY_BYTES
from recfunnel.serving.shortcut import Shortcut
from recfunnel.serving.split.services import PreRank, Rank, Recall

_ARGUMENTS = ServiceArguments.given()

app = FastAPI(
    title="recfunnel", docs_url=None, redoc_url=None, telemetry={"tracing": False, "metrics": False, "logs": False}
)
app.include_router(routes.router)
app.include_router(console_routes.router)


@app.get("/metrics", include_in_schema=False)
def prometheus_metrics() -> Response:
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


# BentoML keeps each request's timer for the whole time-out, and the collector has to walk them all.
@bentoml.service(http={"host": "127.0.0.1"}, workers=_ARGUMENTS.workers, traffic={"timeout": 30}, **SERVICE_OPTIONS)
@bentoml.asgi_app(app)
class Recommender:
    """A three-stage recommender: recall, pre-rank and rank."""

    if _ARGUMENTS.split:
        recall, prerank, rank = bentoml.depends(Recall), bentoml.depends(PreRank), bentoml.depends(Rank)

    @bentoml.on_startup
    async def start(self) -> None:
        gc.disable()  # Collections would take a fifth of the imports' time. The worker turns them on again.
        # Imported here, so that only workers load torch, and not the build or BentoML's supervisor.
        from recfunnel.serving.split.remote import RemoteStages
        from recfunnel.serving.worker import Worker

        remote = [RemoteStages(self.recall, self.prerank, self.rank).of] if _ARGUMENTS.split else []
        self.worker = await asyncio.to_thread(Worker, _ARGUMENTS, *remote)  # The loop carries its calls to the stages.

    async def __is_ready__(self) -> bool:
        return self.worker.is_ready

    @bentoml.on_shutdown
    def close(self) -> None:
        self.worker.close()


_add_middleware = Recommender.add_asgi_middleware  # type: ignore[attr-defined]  # mypy ignores the decorator
_add_middleware(AccessGuard)
_add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
_add_middleware(Shortcut, routers=[routes.router, console_routes.router])
