"""The floor: a BentoML endpoint that does nothing, with BentoML's defaults but for the access log."""

import bentoml


@bentoml.service(logging={"access": {"enabled": False}})
class Empty:
    @bentoml.api
    async def recommend(self, user_id: str) -> dict[str, str]:
        return {"user_id": user_id}
