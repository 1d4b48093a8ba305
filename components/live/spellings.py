"""The log keeps a user's id as it was sent, which for ids saved as floats may be `17850` or `17850.0`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from recfunnel.components.features.float_ids import FloatIds
from recfunnel.components.log.records import UserNews


def under_either_spelling(
    read: Callable[[Sequence[str]], Mapping[str, UserNews]], user_ids: Sequence[str], users: FloatIds
) -> dict[str, UserNews]:
    spellings = {user_id: users.spellings(user_id) for user_id in user_ids}
    news = read(list(dict.fromkeys(chain.from_iterable(spellings.values()))))
    found = {user_id: [news[name] for name in names if name in news] for user_id, names in spellings.items()}
    return {user_id: _joined(parts) for user_id, parts in found.items() if parts}


def _joined(parts: Sequence[UserNews]) -> UserNews:
    """Once one spelling is forgotten, the other's rows may be from before that, and are left out."""
    parts = [part for part in parts if part.forgotten] or parts
    if len(parts) == 1:
        return parts[0]
    events = dict.fromkeys(event for part in parts for event in part.events)
    return UserNews(
        events=sorted(events, key=lambda event: event[1]),
        returned=list(dict.fromkeys(item_id for part in parts for item_id in part.returned)),
        profile={name: cell for part in parts for name, cell in (part.profile or {}).items()} or None,
        forgotten=parts[0].forgotten,
    )
