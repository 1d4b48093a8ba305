"""The routes of explanations and of the console. None of them logs an exposure."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from recfunnel.components.experiment import Arm
from recfunnel.components.explanation.grid import Grid
from recfunnel.components.explanation.results import Explanation
from recfunnel.serving import routes
from recfunnel.serving.console import experiment, page
from recfunnel.serving.current import worker
from recfunnel.serving.json_route import JsonRoute
from recfunnel.serving.schemas import AnyId, Body, RecommendBody

router = APIRouter(route_class=JsonRoute, responses=routes.router.responses)
_console = APIRouter(prefix="/console/api", route_class=JsonRoute, include_in_schema=False)


class ExplainBody(RecommendBody):
    item_id: AnyId
    version: int | None = Field(None, strict=True, description="A live version other than that of the user's arm.")


class SearchBody(Body):
    text: Annotated[AnyId, Field(min_length=1)]


@dataclass(frozen=True)
class Explained(Explanation):
    model_version: int
    arm: Arm


# `views` loads torch, which only workers may, so each route imports it.


@router.post("/explain")
async def explain(body: ExplainBody) -> Explained:
    """The parts of recall's score for an item, and what becomes of the item in the same `/recommend` request."""
    from recfunnel.serving.console import views

    served = worker()
    asked, found = await served.briefly(lambda: views.explanation(served, body, body.item_id, body.version))
    return Explained(**vars(found), model_version=asked.version, arm=asked.arm)


@_console.post("/explain", response_model=None)
async def explain_with_grid(body: ExplainBody) -> object:
    found = await explain(body)
    return vars(found) | {"grid": Grid.of(found.parts)}


@_console.post("/user", response_model=None)
async def user(body: RecommendBody) -> object:
    from recfunnel.serving.console import views

    served = worker()
    return await served.funnel_desk.run(lambda: views.user(served, body))


@_console.get("/users", response_model=None)
async def some_users() -> object:
    from recfunnel.serving.console import views

    served = worker()
    return await served.funnel_desk.run(lambda: views.some_users(served))


@_console.post("/items", response_model=None)
async def find_items(body: SearchBody) -> object:
    from recfunnel.serving.console import views

    # Not at the desk, where a search of a large catalogue would hold up traffic. The table never changes.
    return await asyncio.to_thread(views.find_items, worker().loaded.champion.funnel.bundle, body.text)


@_console.get("/overview", response_model=None)
async def overview() -> object:
    from recfunnel.serving.console import views

    return await asyncio.to_thread(views.overview, worker())


@_console.get("/experiment", response_model=None)
async def latest_experiment() -> object:
    uri, lineup = worker().arguments.registry_uri, worker().loaded.lineup
    return await asyncio.to_thread(experiment.read, uri, lineup.experiment) if uri else None


router.include_router(_console)
router.include_router(page.router)
