"""Each route of one worker that logs its answers: the median of requests sent one after another."""

import os
from collections.abc import Callable

import numpy as np

from benchmarks.interfaces import floors
from benchmarks.interfaces.cases import REPEATS, Case, Floor
from benchmarks.interfaces.floors import empty_endpoint, insert
from benchmarks.interfaces.site import SLATE, Site

Body = dict[str, object] | None

_EVENTS = 100


def route(name: str, body: Callable[[Site], Body] = lambda _: None, work: Floor | None = None) -> Case:
    """With no body, the request is a GET."""

    def seconds(site: Site) -> float:
        times = site.service.milliseconds(case.interface, [body(site) for _ in range(REPEATS)])
        return float(np.median(times)) / 1000

    case = Case(name, seconds, empty_endpoint + work if work else empty_endpoint)
    return case


def user(site: Site) -> Body:
    return {"user_id": site.users(1)[0]}


def item(site: Site) -> Body:
    return {"item_id": site.items(1)[0]}


def pair(site: Site) -> Body:
    return user(site) | item(site)


def slate(site: Site) -> Body:
    return user(site) | {"item_ids": site.items(SLATE)}


def clicks(count: int) -> Callable[[Site], Body]:
    return lambda site: {
        "events": [pair(site) | {"type": "click", "event_id": os.urandom(16).hex()} for _ in range(count)]
    }


CASES = [
    route("/recommend", user, floors.funnel.one),
    route("/recall", user, floors.search.one),
    route("/prerank", slate, floors.pre_rank.one),
    route("/rank", slate, floors.rank.one),
    route("/similar_items", item, floors.search.one),
    route("/audience", item, floors.search_users.one),
    route("/explain", pair, floors.funnel.one),
    route("/lineup"),
    route("/readyz"),
    route("/livez"),
    route("/metrics"),
    route("/console"),
    route("/console/static/console.js"),
    route("/console/api/overview"),
    route("/console/api/users"),
    route("/console/api/items", lambda site: {"text": site.items(1)[0]}, floors.scan_ids),
    route("/console/api/user", user, floors.funnel.one),
    route("/console/api/explain", pair, floors.funnel.one),
    route("/console/api/experiment", work=floors.ask_mlflow),
    route("/events, 1 click", clicks(1), insert(1)),
    route(f"/events, {_EVENTS} clicks", clicks(_EVENTS), insert(_EVENTS)),
    route("/items", lambda site: {"items": [item(site) | {"hidden": False}]}, insert(1)),
    route("/users", lambda site: {"users": [user(site)]}, insert(1)),
    route("/forget", user, insert(1)),
]
