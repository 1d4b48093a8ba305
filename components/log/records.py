"""What goes into the event log and what comes out. Times are epoch seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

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


@dataclass(frozen=True, slots=True)
class UserNews:
    """What the log knows of a user that a snapshot does not.

    `events` are (item id, time, clicked). `returned` are the items of `/recommend` answers that count as shown.
    `profile` is every column that was upserted. `forgotten` says that the snapshot's user must be masked.
    """

    events: Sequence[tuple[str, float, bool]] = ()
    returned: Sequence[str] = ()
    profile: Row | None = None
    forgotten: bool = False


@dataclass(frozen=True, slots=True)
class ItemNews:
    """An item as its upserts leave it. `hidden` is None if none of them said."""

    item_id: str
    columns: Row
    hidden: bool | None
