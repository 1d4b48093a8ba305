"""The routes: those that ask a model, and those that tell the log."""

from fastapi import APIRouter

from recfunnel.components.live.cells import typed_row
from recfunnel.components.log.records import Cell, ItemNews
from recfunnel.serving import metrics
from recfunnel.serving.answers import ItemList, Receipt, Refusal, User, UserList, items_of
from recfunnel.serving.current import worker
from recfunnel.serving.json_route import JsonRoute
from recfunnel.serving.lineup import Lineup
from recfunnel.serving.schemas import (
    AudienceBody,
    EventsBody,
    ForgetBody,
    ItemsBody,
    RankBody,
    RecallBody,
    RecommendBody,
    SimilarBody,
    UsersBody,
)

router = APIRouter(
    route_class=JsonRoute,
    responses={
        "4XX": {"model": Refusal, "description": "The request is at fault."},
        503: {"model": Refusal, "description": "Past capacity, or the event log is unavailable. Try again."},
    },
)


@router.post("/recommend")
async def recommend(body: RecommendBody) -> ItemList:
    """The best items for a user, through the whole funnel."""
    requests, n, exclude = [body.to_request(body.filter)], body.n, body.exclude
    return await worker().list_items(
        "recommend", body, lambda funnel, trace: funnel.recommend(requests, n, exclude, trace), exclude
    )


@router.post("/recall")
async def recall(body: RecallBody) -> ItemList:
    """The best items for a user, by recall alone."""
    requests, n, exclude = [body.to_request(body.filter)], body.n, body.exclude
    return await worker().list_items(
        "recall", body, lambda funnel, trace: funnel.recall(requests, n, exclude, trace), exclude
    )


@router.post("/prerank")
async def prerank(body: RankBody) -> ItemList:
    """The given items, in the pre-ranker's order."""
    return await worker().list_items(
        "prerank", body, lambda funnel, trace: funnel.prerank([body.to_request()], [body.item_ids], trace), "none"
    )


@router.post("/rank")
async def rank(body: RankBody) -> ItemList:
    """The given items, in the ranker's order."""
    return await worker().list_items(
        "rank", body, lambda funnel, trace: funnel.rank([body.to_request()], [body.item_ids], trace), "none"
    )


@router.post("/similar_items")
async def similar_items(body: SimilarBody) -> ItemList:
    """The items most like this one."""
    answer, ranking = await worker().ask_champion(
        lambda funnel: funnel.similar_items(body.item_id, body.n, body.filter)
    )
    return {**answer, "items": items_of(ranking)}


@router.post("/audience")
async def audience(body: AudienceBody) -> UserList:
    """The users most likely to want this item."""
    answer, scores = await worker().ask_champion(lambda funnel: funnel.audience(body.item_id, body.n))
    return {**answer, "users": [User(user_id=user_id, score=score) for user_id, score in scores.items()]}


@router.post("/events")
async def events(body: EventsBody) -> Receipt:
    """Clicks and impressions. They are on disk before the answer: all of them, or none."""
    reported, log = [event.to_event() for event in body.events], worker().log
    accepted = await worker().log_desk.run(lambda: log.add_events(reported))
    metrics.EVENTS.inc(accepted)
    return Receipt(accepted=accepted, duplicates=len(reported) - accepted)


@router.post("/items")
async def items(body: ItemsBody) -> Receipt:
    """Adds items, changes their columns, or hides them."""
    source, log = worker().loaded.champion.funnel.bundle.config.items, worker().log
    rows = [ItemNews(item.item_id, typed_row(item.columns, source), item.hidden) for item in body.items]
    await worker().log_desk.run(lambda: log.upsert_items(rows))
    return Receipt(accepted=len(rows))


@router.post("/users")
async def users(body: UsersBody) -> Receipt:
    """Adds users, or changes their columns."""
    source, log = worker().loaded.champion.funnel.bundle.config.users, worker().log
    rows: dict[str, dict[str, Cell]] = {}
    for user in body.users:
        rows.setdefault(user.user_id, {}).update(typed_row(user.columns, source))
    await worker().log_desk.run(lambda: log.upsert_users(rows))
    return Receipt(accepted=len(body.users))


@router.post("/forget")
async def forget(body: ForgetBody) -> Receipt:
    """Erases a user from the log, masks them in every snapshot, and keeps them out of training."""
    log, users = worker().log, worker().loaded.champion.funnel.bundle.snapshot.users.vocabulary
    await worker().log_desk.run(lambda: log.forget(*users.spellings(body.user_id)))
    return Receipt(accepted=1)


@router.get("/lineup")
async def lineup() -> Lineup:
    """What this worker serves."""
    return worker().loaded.lineup
