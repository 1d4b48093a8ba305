"""What the flow and the ranks tell each other, through the store at which they meet."""

from pydantic import BaseModel
from torch.distributed import TCPStore as TCPStore  # type: ignore[attr-defined]

from recfunnel.components.config import Config

ORDER, REPORTS, REFUSAL, FIRST_RANK = "order", "reports", "refusal", "first rank"


class Order(BaseModel):
    step: str
    config: Config


class Report(BaseModel, ser_json_inf_nan="constants"):
    stage: str
    step: int
    metrics: dict[str, float]
