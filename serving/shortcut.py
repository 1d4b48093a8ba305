"""Takes a request straight to its route."""

from collections.abc import Iterable

from fastapi import APIRouter
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from recfunnel.serving.json_route import JsonRoute


class Shortcut:
    """ASGI middleware. The way through BentoML's router and FastAPI's layers takes 0.1 ms."""

    def __init__(self, app: ASGIApp, routers: Iterable[APIRouter]) -> None:
        self.app = app
        routes = [route for router in routers for route in router.routes if isinstance(route, JsonRoute)]
        self._handlers = {
            (method, route.path): route.get_route_handler() for route in routes for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._handlers.get((scope.get("method", ""), scope.get("path", "")))
        await (await handler(Request(scope, receive)) if handler else self.app)(scope, receive, send)
