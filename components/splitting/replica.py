"""A version that follows the event log from where it cannot be reached."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from recfunnel.components.bundle import Bundle
from recfunnel.components.funnel import Funnel
from recfunnel.components.links import link
from recfunnel.components.log.records import ItemNews, UserNews

_ITEM_NEWS = TypeAdapter(list[ItemNews])


@dataclass
class Excerpt:
    """Stands in for the log, with the `items` of one moment and the `users` of one part."""

    items: list[ItemNews]
    users: Mapping[str, UserNews] = field(default_factory=dict)

    def user_news(self, user_ids: Sequence[str], since: float, returned_since: float | None) -> Mapping[str, UserNews]:
        return self.users

    def item_news(self, since: float, revision: int) -> tuple[int, Sequence[ItemNews]]:
        return 1, [] if revision else self.items


class Replica:
    """`bundle` is that of `folder`, and has seen no news."""

    def __init__(self, folder: Path, bundle: Bundle, items: list[ItemNews]) -> None:
        self._folder, self._excerpt = folder, Excerpt(items)
        self._funnel = Funnel(bundle, self._excerpt)

    def told_of(self, users: Mapping[str, UserNews]) -> Funnel:
        self._excerpt.users = users
        return self._funnel

    def save(self, folder: Path) -> None:
        shutil.copytree(self._folder, folder / "bundle", copy_function=link)
        (folder / "items.json").write_bytes(_ITEM_NEWS.dump_json(self._excerpt.items))

    @classmethod
    def load(cls, folder: Path) -> Self:
        items = _ITEM_NEWS.validate_json((folder / "items.json").read_bytes())
        return cls(folder / "bundle", Bundle.load(folder / "bundle"), items)
