"""What the console is told. Those that ask a funnel run at the funnel desk."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from recfunnel.components.arrays import Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import ITEM, context
from recfunnel.components.errors import UserError, without_passwords
from recfunnel.components.explanation import labels, single
from recfunnel.components.explanation.results import Explanation
from recfunnel.components.features.fields import Category
from recfunnel.components.funnel import Funnel
from recfunnel.components.trace import Trace
from recfunnel.serving.schemas import RecommendBody
from recfunnel.serving.versions import Assignment, Loaded
from recfunnel.serving.worker import Worker

View = dict[str, Any]

_DRAWN_USERS = 64
_OFFERED = 8
_OFFERED_VALUES = 50
_DETAILS = 3


def explanation(
    worker: Worker, body: RecommendBody, item_id: str, version: int | None
) -> tuple[Assignment, Explanation]:
    loaded = worker.loaded
    live = {each.version: each for each in _arms(loaded)}
    if version is not None and version not in live:
        raise UserError(f"version: {version} is not live. The service has {' and '.join(map(str, live))}.")
    asked = loaded.assign(body.user_id) if version is None else live[version]
    if body.user_id and worker.journal.holds(body.user_id) and not worker.journal.is_failing:
        worker.journal.flush()  # Under exclude = "shown", the answers of a moment ago count.
    return asked, single.explain(asked.funnel, body.to_request(body.filter), item_id, body.n, body.exclude)


def user(worker: Worker, body: RecommendBody) -> View:
    """The user's profile and clicks, and what each live version would recommend."""
    loaded, request = worker.loaded, body.to_request(body.filter)
    arms, own = _arms(loaded), loaded.assign(body.user_id)
    queries = [arm.funnel.live.query([request], "none", Trace()) for arm in arms]
    features = {name: value for query in queries for name, value in labels.request_features(query).items() if value}
    # The versions' configs may name different columns, and all the lists should show the same ones.
    details = list(dict.fromkeys(name for arm in arms for name in labels.item_features(arm.funnel.bundle.config)))

    def listing(arm: Assignment) -> View:
        [ranking] = arm.funnel.recommend([request], body.n, body.exclude)
        cards = _cards(arm.funnel, arm.funnel.bundle.catalog.vocabulary.numbers(ranking.item_ids), details)
        items = [card | {"score": score} for card, score in zip(cards, ranking.scores, strict=True)]
        return {"arm": arm.arm, "version": arm.version, "items": items}

    recent = queries[0].history.recent_clicks
    latest = np.flatnonzero(recent.items[0])[::-1]
    cards, times = _cards(arms[0].funnel, recent.items[0, latest], details), recent.times[0, latest].tolist()
    return {
        "new_user": labels.is_new_user(queries[0]),
        "arm": own.arm if own.experiment else None,
        "profile": {name: value for name, value in features.items() if name.startswith("user.")},
        "history": [card | {"time": time} for card, time in zip(cards, times, strict=True)],
        "lists": [listing(arm) for arm in arms],
    }


def some_users(worker: Worker) -> list[str]:
    """The most active of a random few."""
    snapshot = worker.loaded.champion.funnel.bundle.snapshot
    drawn = np.unique(np.random.default_rng().integers(1, len(snapshot.users), _DRAWN_USERS))
    user_ids = snapshot.users.vocabulary.ids(drawn[np.argsort(-snapshot.histories[drawn].recent_clicks.counts)])
    forgotten = worker.log.forgotten(user_ids, since=0)
    return [user_id for user_id in user_ids if user_id and user_id not in forgotten][:_OFFERED]


def find_items(bundle: Bundle, text: str) -> list[View]:
    """The item with that id, and then those whose title has all of the words."""
    table = bundle.catalog.table
    column = labels.title_column(table.columns, bundle.config)
    title = pl.col(column) if column and table.schema[column] == pl.String else pl.lit(None, pl.String)
    words = pl.coalesce(title, ITEM).str.to_lowercase()
    has_words = pl.all_horizontal(True, *(words.str.contains(word, literal=True) for word in text.lower().split()[:8]))
    found = [table.lazy().filter(each).head(_OFFERED) for each in (pl.col(ITEM) == text, has_words)]
    return pl.concat(found).select(ITEM, title=title).unique(maintain_order=True).head(_OFFERED).collect().to_dicts()


def overview(worker: Worker) -> View:
    schema, links = worker.loaded.champion.funnel.bundle.snapshot.schema, {}
    with suppress(FileNotFoundError):  # It is there while `recfunnel up` runs.
        links = json.loads((worker.arguments.folder("service") / "addresses.json").read_bytes())
    fields = {name: schema.requests.fields[context(name)] for name in schema.context}
    return {
        "versions": [arm.version for arm in _arms(worker.loaded)],
        "context": {name: each.names[:_OFFERED_VALUES] for name, each in fields.items() if isinstance(each, Category)},
        "links": {name: without_passwords(links[name]) for name in ("mlflow", "prefect") if name in links},
    }


def _arms(loaded: Loaded) -> list[Assignment]:
    challenger = loaded.lineup.challenger
    if challenger is None or challenger not in loaded.funnels:
        return [loaded.champion]
    return [loaded.champion, Assignment(challenger.version, loaded.funnels[challenger], "challenger")]


def _cards(funnel: Funnel, items: Ints, details: list[str]) -> list[View]:
    """Each item's id and title, and its first few `details`."""
    rows = funnel.live.catalog.rows(items)
    shown = [name for name in details if name in rows.columns][:_DETAILS]
    titles = labels.titles(rows, funnel.bundle.config)
    return [
        {"item_id": row[ITEM], "title": title, "details": [row[name] for name in shown if row[name] is not None]}
        for row, title in zip(rows.to_dicts(), titles, strict=True)
    ]
