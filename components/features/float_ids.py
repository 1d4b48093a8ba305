"""The vocabulary of ids that the files spell as `17850.0`, and that are known as `17850`."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from recfunnel.components.arrays import Ints
from recfunnel.components.data.ids import FLOAT
from recfunnel.components.features.vocabulary import UNKNOWN, Vocabulary


class FloatIds(Vocabulary):
    """A caller may use either spelling. A column is taken as it is, since reading has spelled it."""

    def numbers(self, ids: Iterable[str | None]) -> Ints:
        return super().numbers(ids if isinstance(ids, pl.Series) else [id_ and self._spelled(id_) for id_ in ids])

    def add(self, ids: Sequence[str]) -> Ints:
        return super().add(list(map(self._spelled, ids)))

    def spellings(self, id_: str) -> list[str]:
        known = self._spelled(id_)
        return [known, f"{known}.0"] if self._spelled(f"{known}.0") == known else [known]

    def _spelled(self, id_: str) -> str:
        whole = re.fullmatch(FLOAT, id_)
        return whole[1] if whole and self.table.numbers([id_])[0] == UNKNOWN else id_
