"""The entry service: the only one that listens."""

import bentoml
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from recfunnel.components.request import Ranking
from recfunnel.serving.access import AccessGuard
from recfunnel.serving.arguments import ServiceArguments
from recfunnel.serving.json_bodies import JsonBodies
from recfunnel.serving.schemas import (
    Item,
    ItemBody,
    ItemList,
    RankBody,
    RecallBody,
    RecommendBody,
    User,
    UserList,
)

_MAX_BODY_BYTES = 4 * 2**20


@bentoml.service(http={"host": "127.0.0.1"}, envs=[{"name": "BENTOML_DO_NOT_TRACK", "value": "True"}])
class Recommender:
    """A three-stage recommender: recall, pre-rank and rank."""

    def __init__(self) -> None:
        # Imported here, so that only workers load torch, and not the build or BentoML's supervisor.
        from recfunnel.serving.stages import funnel_of_services

        self.model_version = ServiceArguments.given().model_version
        self.funnel = funnel_of_services()
        self.funnel.warm_up()

    @bentoml.api
    def recommend(self, body: RecommendBody, /) -> ItemList:
        """The best items for a user, through the whole funnel."""
        return self._answer(*self.funnel.recommend([body.to_request()], body.n, body.exclude))

    @bentoml.api
    def recall(self, body: RecallBody, /) -> ItemList:
        """The best items for a user, by recall alone."""
        return self._answer(*self.funnel.recall([body.to_request()], body.n, body.exclude))

    @bentoml.api
    def prerank(self, body: RankBody, /) -> ItemList:
        """The given items, in the pre-ranker's order."""
        return self._answer(*self.funnel.prerank([body.to_request()], [body.item_ids]))

    @bentoml.api
    def rank(self, body: RankBody, /) -> ItemList:
        """The given items, in the ranker's order."""
        return self._answer(*self.funnel.rank([body.to_request()], [body.item_ids]))

    @bentoml.api
    def similar_items(self, body: ItemBody, /) -> ItemList:
        """The items most like this one."""
        return self._answer(self.funnel.similar_items(body.item_id, body.n))

    @bentoml.api
    def audience(self, body: ItemBody, /) -> UserList:
        """The users most likely to want this item."""
        scores = self.funnel.audience(body.item_id, body.n)
        users = [User(user_id=user_id, score=score) for user_id, score in scores.items()]
        return UserList(model_version=self.model_version, users=users)

    def _answer(self, ranking: Ranking) -> ItemList:
        rows = zip(ranking.item_ids, ranking.scores, ranking.sources, strict=True)
        items = [Item(item_id=item_id, score=score, source=source) for item_id, score, source in rows]
        return ItemList(model_version=self.model_version, items=items)


for middleware, options in [
    (AccessGuard, {}),
    (RequestBodyLimitMiddleware, {"max_body_size": _MAX_BODY_BYTES}),
    (JsonBodies, {}),
]:
    Recommender.add_asgi_middleware(middleware, **options)  # type: ignore[attr-defined]  # mypy ignores the decorator
