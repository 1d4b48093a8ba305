"""Where the data is and what its columns mean."""

from recfunnel.components.config.section import Section


class EventsSource(Section):
    path: str
    user: str = "user_id"
    item: str = "item_id"
    time: str = "timestamp"
    label: str | None = None
    request: str | None = None
    position: str | None = None
    dwell: str | None = None
    score: str | None = None
    context: tuple[str, ...] = ()


class TableSource(Section):
    """The users or the items, keyed by the same column as in the events."""

    path: str
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
