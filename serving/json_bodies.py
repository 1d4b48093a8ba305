"""Every body is read as JSON, whatever its `Content-Type`."""

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class JsonBodies:
    """ASGI middleware. `curl -d` labels JSON as a form, which BentoML would read as one odd field.

    The body is read here, because BentoML would turn the size limit's refusal into a 500.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        try:
            unread: list[Message] = [{"type": "http.request", "body": await Request(scope, receive).body()}]
        except ClientDisconnect:
            return

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)
