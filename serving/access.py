"""Who is answered: holders of the key if one is set, or else only this machine."""

import hmac
import ipaddress
import os
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

KEY_VARIABLE = "RECFUNNEL_API_KEY"
_HEALTH_CHECKS = ("/livez", "/readyz", "/healthz")
# A browser cannot send the key when it opens a page. These files hold no data, and the page asks for the key.
_CONSOLE_FILES = re.compile(r"/console(/|/static/\w+\.\w+)?")
_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")


class AccessGuard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.key = os.fsencode(os.environ.get(KEY_VARIABLE, ""))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_guarded = scope["type"] == "http" and scope["path"] not in _HEALTH_CHECKS
        refusal = self._refusal(scope) if is_guarded else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        if self.key and not (self._has_key(Headers(scope=scope)) or _opens_the_console(scope)):
            error = "Send the key as `Authorization: Bearer <key>`."
            return JSONResponse({"error": error}, 401, {"WWW-Authenticate": "Bearer"})
        if not self.key and not _is_local(scope):
            error = f"Only direct requests from this machine are answered until {KEY_VARIABLE} is set."
            return JSONResponse({"error": error}, 403)
        return None

    def _has_key(self, headers: Headers) -> bool:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(key.encode("latin-1"), self.key)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


def _opens_the_console(scope: Scope) -> bool:
    return scope["method"] == "GET" and bool(_CONSOLE_FILES.fullmatch(scope["path"]))


def _is_local(scope: Scope) -> bool:
    """A proxy on this machine is a loopback client too, and so is a browser that posts another site's form.

    Their headers give them away.
    """
    headers = Headers(scope=scope)
    address, _ = scope.get("client") or ("", 0)
    host = headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    is_forwarded = any(header.startswith(_PROXY_HEADERS) for header in headers)
    is_another_site = headers.get("origin", f"//{host}").lower().partition("//")[2] != host
    return is_loopback(address) and is_loopback(name) and not is_forwarded and not is_another_site
