"""Work that splits into parts, and gives the same results wherever the parts are done."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol, Self


class Kit(Protocol):
    """What all parts of one piece of work need. It reaches another process as files."""

    def save(self, folder: Path) -> None: ...

    @classmethod
    def load(cls, folder: Path) -> Self: ...


class Workers:
    """By default, this process. `flows.cluster` puts Dask's in its place."""

    def map[K: Kit, Part, Result](
        self, work: Callable[[K, Part], Result], kit: K, parts: Iterable[Part]
    ) -> Iterator[Result]:
        """`work` on each part, in order. Only a few parts are taken ahead of their results.

        A part may be done twice, and at any time. So `work` draws nothing at random but from what its part holds,
        and the parts are cut alike for any number of workers.
        """
        return (work(kit, part) for part in parts)


IN_PROCESS = Workers()
