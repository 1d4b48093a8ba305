"""How a request becomes a typed body, and a result or a refusal becomes JSON."""

from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from recfunnel.components.errors import UserError
from recfunnel.components.log.store import LogUnavailable
from recfunnel.serving import metrics
from recfunnel.serving.answers import Fault, Refusal
from recfunnel.serving.desk import Busy

_FAULTS_TOLD = 20


class JsonRoute(APIRoute):
    """For endpoints that take one `body`, or nothing. FastAPI describes them, and pydantic reads the bytes.

    That is quicker than FastAPI's own way, and ignores `Content-Type`, which `curl -d` sets to a form.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        model = get_type_hints(self.endpoint).get("body")

        async def answer(request: Request) -> Response:
            try:
                bodies = [model.model_validate_json(await request.body())] if model else []
            except ValidationError as error:
                return _respond(_describe(error), 400)
            except ClientDisconnect:
                return Response(status_code=400)
            try:
                return _respond(await self.endpoint(*bodies))
            except (Busy, LogUnavailable) as error:
                return _respond(Refusal(error=str(error)), 503, {"Retry-After": "1"})
            except UserError as error:
                return _respond(Refusal(error=str(error)), 400)

        async def counted(request: Request) -> Response:
            try:
                response = await answer(request)
            except Exception:
                metrics.REQUESTS.labels(self.path, 500).inc()
                raise
            metrics.REQUESTS.labels(self.path, response.status_code).inc()
            return response

        return counted


def _respond(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(body, inf_nan_mode="null"), status, headers, media_type="application/json")


def _describe(error: ValidationError) -> Refusal:
    faults = [
        Fault(loc=list(fault["loc"]), msg=fault["msg"].removeprefix("Value error, "))
        for fault in error.errors(include_input=False)[:_FAULTS_TOLD]
    ]
    return Refusal(error=f"{'.'.join(map(str, faults[0]['loc'])) or 'body'}: {faults[0]['msg']}", detail=faults)
