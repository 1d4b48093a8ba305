"""What both sides of a race hand in. The peers' own environments import this too."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

TOP = 20


@dataclass(frozen=True)
class Lap:
    """A model after some epochs: the seconds that they took, and the file of its answers.

    `preparing` runs from the tables in memory to the model's inputs, and `training` from there on. Neither
    includes imports, compilation or answering.
    """

    epochs: float
    preparing: float
    training: float
    answers: str


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began
