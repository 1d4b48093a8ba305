"""What goes into the event log and what comes out. Times are epoch seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import time as wall_clock
from typing import Literal, Protocol

from recfunnel.components.experiment import Arm

Cell = str | float | bool | Sequence[str] | None
Row = Mapping[str, Cell]


@dataclass(frozen=True, slots=True)
class Event:
    """A click, or an impression that the site reports."""

    user_id: str
    item_id: str
    clicked: bool
    time: float
    event_id: str | None = None
    request_id: str | None = None
    dwell_ms: float | None = None


@dataclass(frozen=True, slots=True)
class Response:
    """One answer, whose items are its exposures in order of position.

    `experiment` is the salt of the one that the user is enrolled in. `chances` are the ranker's chances of a
    click, where it has a click model. `failed` says that a stage or a version did, whatever was answered.
    `time` is the request's, which a client may set, and `made` is the wall clock's.
    """

    request_id: str
    time: float
    user_id: str | None
    route: Literal["recommend", "rank"]
    version: int
    arm: Arm
    experiment: str | None
    item_ids: Sequence[str]
    scores: Sequence[float]
    chances: Sequence[float] | None = None
    context: Row = field(default_factory=dict)
    seconds: float = 0.0
    failed: bool = False
    made: float = field(default_factory=wall_clock)


@dataclass(frozen=True, slots=True)
class UserNews:
    """What the log knows of a user that a snapshot does not.

    `events` are (item id, time, clicked). `returned` are the items of `/recommend` answers that count as shown.
    `profile` is the columns upserted since. `forgotten` says that the snapshot's user must be masked.
    """

    events: Sequence[tuple[str, float, bool]] = ()
    returned: Sequence[str] = ()
    profile: Row | None = None
    forgotten: bool = False


@dataclass(frozen=True, slots=True)
class ItemNews:
    """Upserted columns, to be laid over the item's row. `hidden` is None if no upsert said."""

    item_id: str
    columns: Row
    hidden: bool | None


class NewsSource(Protocol):
    """What a funnel asks of the log."""

    def user_news(
        self, user_ids: Sequence[str], since: float, returned_since: float | None
    ) -> Mapping[str, UserNews]: ...

    def item_news(self, since: float, revision: int) -> tuple[int, Sequence[ItemNews]]: ...
