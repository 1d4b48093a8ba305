"""The benchmark of every interface leaves none out."""

import inspect

from fastapi.routing import iter_route_contexts
from typer.main import get_command

import recfunnel
from benchmarks.interfaces import calls, commands, routes
from recfunnel.cli.commands import app
from recfunnel.components.funnel import Funnel
from recfunnel.serving.console.routes import router as console_router
from recfunnel.serving.routes import router

BENTOML_ROUTES = {"/readyz", "/livez", "/metrics"}
NOT_FOR_USERS = {"load", "run", "warm_up"}


def timed(section):
    return {case.interface for case in section.CASES}


def test_every_command_is_timed():
    assert timed(commands) == {"--help", *get_command(app).commands}


def test_every_route_is_timed():
    served = iter_route_contexts([*router.routes, *console_router.routes])
    assert timed(routes) == BENTOML_ROUTES | {route.path.format(name="console.js") for route in served}


def test_every_python_call_is_timed():
    verbs = {name for name in recfunnel.__all__ if inspect.isfunction(getattr(recfunnel, name))}
    questions = {name for name, _ in inspect.getmembers(Funnel, inspect.isroutine) if not name.startswith("_")}
    assert timed(calls) == verbs | {f"Funnel.{name}" for name in questions - NOT_FOR_USERS}
