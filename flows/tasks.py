"""Plain functions as Prefect tasks."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prefect import Task
from prefect.cache_policies import NO_CACHE

logger = logging.getLogger(__name__)


def step[**P, R](function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    logger.info(name_of(function).capitalize())
    with leaving_no_garbage():
        return as_task(function)(*args, **kwargs)


def as_task[**P, R](function: Callable[P, R]) -> Task[P, R]:
    """Ours pass files, which Prefect's cache cannot see."""
    return Task(function, name=name_of(function), cache_policy=NO_CACHE)


def name_of(function: Callable[..., object]) -> str:
    return function.__name__.replace("_", " ")


@contextmanager
def leaving_no_garbage() -> Iterator[None]:
    """One reference cycle, such as a library's late import makes, can carry a step's gigabytes into the next."""
    gc.freeze()  # So that the collection walks only what is new.
    try:
        yield
        gc.collect()
    finally:
        gc.unfreeze()
