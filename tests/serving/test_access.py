import asyncio

import httpx
import pytest
from starlette.responses import PlainTextResponse

from recfunnel.serving.access import AccessGuard

ELSEWHERE = "192.0.2.7"


def status(address="127.0.0.1", path="/recommend", method="POST", **headers):
    """In process: the address is only what the guard is told."""
    transport = httpx.ASGITransport(AccessGuard(PlainTextResponse("answered")), client=(address, 50000))
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request = httpx.Request(method, f"http://localhost:3000{path}", headers=headers)
    return asyncio.run(transport.handle_async_request(request)).status_code


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:3000", "127.0.0.1:3000", "[::1]:3000"])
def test_without_a_key_this_machine_is_answered(address, host):
    assert status(address, host=host) == 200


def test_without_a_key_other_machines_are_refused():
    assert status(ELSEWHERE) == 403
    assert status(ELSEWHERE, "/metrics") == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"x_forwarded_for": "127.0.0.1"},
        {"x_forwarded_proto": "https"},
        {"forwarded": f"for={ELSEWHERE}"},
        {"x_real_ip": ELSEWHERE},
        {"via": "1.1 proxy"},
        {"host": "shop.example"},
        {"host": "localhost.shop.example"},
        {"host": ""},
    ],
)
def test_without_a_key_a_local_proxy_is_refused(headers):
    assert status(**headers) == 403


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Basic sesame", "sesame"])
def test_with_a_key_even_this_machine_needs_it(monkeypatch, authorization):
    monkeypatch.setenv("RECFUNNEL_API_KEY", "sesame")
    assert status(authorization=authorization) == 401


def test_the_key_works_from_anywhere(monkeypatch):
    monkeypatch.setenv("RECFUNNEL_API_KEY", "sesame")
    assert status(ELSEWHERE, authorization="Bearer sesame", x_forwarded_for=ELSEWHERE) == 200


def test_an_empty_key_is_no_key(monkeypatch):
    monkeypatch.setenv("RECFUNNEL_API_KEY", "")
    assert status(ELSEWHERE, authorization="Bearer ") == 403


@pytest.mark.parametrize("key", ["", "sesame"])
@pytest.mark.parametrize("path", ["/livez", "/readyz"])
def test_health_checks_are_open(monkeypatch, key, path):
    monkeypatch.setenv("RECFUNNEL_API_KEY", key)
    assert status(ELSEWHERE, path) == 200


@pytest.mark.parametrize("path", ["/console", "/console/", "/console/static/console.js"])
def test_the_consoles_files_open_without_the_key_but_keep_the_loopback_rule(monkeypatch, path):
    assert (status(path=path, method="GET"), status(ELSEWHERE, path, "GET")) == (200, 403)
    monkeypatch.setenv("RECFUNNEL_API_KEY", "sesame")
    assert (status(ELSEWHERE, path, "GET"), status(ELSEWHERE, path, "POST")) == (200, 401)


@pytest.mark.parametrize("path", ["/console/api/users", "/console/static/", "/console/static/a.js/b", "/consoles"])
def test_the_consoles_data_needs_the_key(monkeypatch, path):
    monkeypatch.setenv("RECFUNNEL_API_KEY", "sesame")
    assert status(path=path, method="GET") == 401
