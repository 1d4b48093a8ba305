"""Answers to any number of questions, a part at a time."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import polars as pl

from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import ITEM, USER
from recfunnel.components.config.serving import Exclude
from recfunnel.components.funnel import Funnel
from recfunnel.components.live.state import LiveState
from recfunnel.components.log.records import UserNews
from recfunnel.components.log.store import EventLog
from recfunnel.components.splitting import Workers
from recfunnel.components.splitting.replica import Replica
from recfunnel.serving import batch

Answer = Callable[[Funnel, pl.DataFrame], pl.DataFrame]
Tables = Generator[pl.DataFrame]


class Bulk:
    """Only this process reads the log: the items' news once, and the users' as their part is sent."""

    def __init__(self, folder: Path, log: EventLog, workers: Callable[[], AbstractContextManager[Workers]]) -> None:
        self.bundle, self._folder, self._log, self._workers = Bundle.load(folder), folder, log, workers

    def recommend(self, users: pl.DataFrame, n: int, at: batch.Time = None) -> Tables:
        parts, exclude = batch.distinct_parts(users, USER, n), self.bundle.config.serving.exclude
        return self._by_user(partial(batch.recommend, n=n, at=at), parts, exclude)

    def rank(self, slates: pl.DataFrame, at: batch.Time = None) -> Tables:
        return self._by_user(partial(batch.rank, at=at), batch.slate_parts(slates), "none")

    def by_item(self, answer: Callable[..., pl.DataFrame], items: pl.DataFrame, n: int) -> Tables:
        """In this process, with `batch.similar_items` or `batch.audience`."""
        funnel = Funnel(self.bundle, self._log)
        return (answer(funnel, part, n) for part in batch.distinct_parts(items, ITEM, n))

    def _by_user(self, answer: Answer, parts: Iterable[pl.DataFrame], exclude: Exclude) -> Tables:
        _, items = self._log.item_news(self.bundle.snapshot.read_at, 0)
        live, replica = LiveState(self.bundle, self._log), Replica(self._folder, self.bundle, items)
        told = ((part, live.news(part[USER].drop_nulls().unique().to_list(), exclude)) for part in parts)
        with self._workers() as workers:
            yield from workers.map(partial(_answered, answer), replica, told)


def _answered(answer: Answer, replica: Replica, part: tuple[pl.DataFrame, Mapping[str, UserNews]]) -> pl.DataFrame:
    questions, news = part
    return answer(replica.told_of(news), questions)
