"""The questions that the service asks of the log on every request."""

from collections.abc import Sequence

from pydantic_core import from_json
from sqlalchemy import BindParameter, bindparam, literal_column, null, select, union_all

from recfunnel.components.log.database import Database, in_parts
from recfunnel.components.log.records import ItemNews, Row, UserNews
from recfunnel.components.log.tables import digest, events, head, items, responses, tombstones, users

_USER: BindParameter[str] = bindparam("user", "")
_SINCE: BindParameter[float] = bindparam("since", 0.0)
_EVENT, _PROFILE, _TOMBSTONE = range(3)
_MANY = 10

# One statement, so that a user is never seen half forgotten.
_ABOUT_USER = union_all(
    select(literal_column(str(_EVENT)), events.c.time, events.c.id, events.c.item_id, events.c.clicked).where(
        events.c.user_id == _USER, events.c.received > _SINCE
    ),
    select(literal_column(str(_PROFILE)), null(), null(), users.c.cells, null()).where(
        users.c.id == _USER, users.c.received > _SINCE
    ),
    select(literal_column(str(_TOMBSTONE)), null(), null(), null(), null()).where(
        tombstones.c.digest == bindparam("digest", ""), tombstones.c.received > _SINCE
    ),
)
_REPORTED = select(events.c.request_id).where(
    events.c.user_id == _USER, ~events.c.clicked, events.c.request_id.is_not(None)
)
_RETURNED = (
    select(responses.c.item_ids)
    .where(responses.c.user_id == _USER, responses.c.received > _SINCE)
    .where(responses.c.route == "recommend", responses.c.request_id.not_in(_REPORTED))
    .order_by(responses.c.id)
)
_CHANGED_ITEMS = select(items.c.first_revision, items.c.revision, items.c.id, items.c.cells, items.c.hidden).where(
    items.c.revision > bindparam("revision", 0), items.c.received > _SINCE
)


class News:
    """`since` is a snapshot's `read_at`. Of an upsert, only the columns received after it are news: the snapshot
    has the others, unless the user's file has overruled them.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._about_user = database.lookup(_ABOUT_USER)
        self._returned = database.lookup(_RETURNED)
        self._revision = database.lookup(select(head.c.revision))
        self._changed_items = database.lookup(_CHANGED_ITEMS)

    def user_news(self, user_ids: Sequence[str], since: float, returned_since: float | None) -> dict[str, UserNews]:
        """Users with no news are absent. Events are in time order.

        Returned items have their own start, as a snapshot has only the ones that became skips. None asks for none.
        """
        news = {}
        for user_id in user_ids if len(user_ids) < _MANY else self._with_news(user_ids, since, returned_since):
            rows = self._about_user(user=user_id, digest=digest(user_id), since=since)
            lists = [] if returned_since is None else self._returned(user=user_id, since=returned_since)
            if rows or lists:
                happened = sorted(row for row in rows if row[0] == _EVENT)
                others = {kind: cells for kind, _, _, cells, _ in rows if kind != _EVENT}
                news[user_id] = UserNews(
                    events=[(item_id, time, bool(clicked)) for _, time, _, item_id, clicked in happened],
                    returned=list(dict.fromkeys(item_id for (listed,) in lists for item_id in from_json(listed))),
                    profile=cells_after(others[_PROFILE], since) if _PROFILE in others else None,
                    forgotten=_TOMBSTONE in others,
                )
        return news

    def item_news(self, since: float, revision: int) -> tuple[int, list[ItemNews]]:
        """The revision to ask with next time, and the items upserted after `revision`, in order of first upsert."""
        [(latest,)] = self._revision()
        if latest == revision:
            return revision, []
        rows = sorted(self._changed_items(since=since, revision=revision))
        return max([latest, *(row[1] for row in rows)]), [
            ItemNews(item_id, cells_after(cells, since), None if hidden is None else bool(hidden))
            for _, _, item_id, cells, hidden in rows
        ]

    def _with_news(self, user_ids: Sequence[str], since: float, returned_since: float | None) -> list[str]:
        """Most users of a batch have none, and are spared a trip to the server each."""
        owners = {digest(user_id): user_id for user_id in user_ids}
        keys = [(events.c.user_id, user_ids, since), (users.c.id, user_ids, since)]
        keys += [(tombstones.c.digest, list(owners), since)]
        keys += [] if returned_since is None else [(responses.c.user_id, user_ids, returned_since)]
        with self._database.reading() as connection:
            found = {
                value
                for key, values, start in keys
                for part in in_parts(values)
                for value in connection.scalars(
                    select(key).distinct().where(key.in_(part), key.table.c.received > start)
                )
            }
        return [user_id for hashed, user_id in owners.items() if user_id in found or hashed in found]


def cells_after(cells: str, moment: float) -> Row:
    return {name: value for name, (value, received) in from_json(cells).items() if received > moment}
