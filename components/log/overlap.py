"""Events that are both in the user's files and in the log."""

import numpy as np
import polars as pl

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.columns import CLICKED, EVENT_ID, ITEM, TIME, USER
from recfunnel.components.kernels import kernel
from recfunnel.components.log.examples import HAPPENED, IMPRESSION_ID

_KIND = [USER, ITEM, CLICKED]


def twins(filed: pl.DataFrame, logged: pl.DataFrame, window: float) -> pl.DataFrame:
    """The row numbers, `filed` and `logged`, of each event that both have.

    Twins agree in user, item and type. They have the same event id, or else one has none and they are within the
    window. A row has one twin at most, so of two purchases in the files and three in the log, three remain.
    """
    ids = EVENT_ID if EVENT_ID in filed.columns else pl.lit(None, pl.String).alias(EVENT_ID)
    left = filed.select(*_KIND, ids, time=TIME).with_row_index("filed")
    right = logged.select(*_KIND, EVENT_ID, IMPRESSION_ID, time=HAPPENED).with_row_index("logged")
    # Few of the files' rows have a counterpart, and only those are ever held in a hash table.
    left = left.lazy().join(right.lazy(), on=_KIND, how="semi").collect(engine="streaming")
    right = right.join(left, on=_KIND, how="semi")
    found = pl.DataFrame(schema={"filed": pl.UInt32, "logged": pl.UInt32})

    def add(pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        pairs = pairs.select("filed", "logged").sort("filed", "logged")
        found.extend(pairs.filter(pl.col("filed").is_first_distinct(), pl.col("logged").is_first_distinct()))
        return left.join(found, on="filed", how="anti"), right.join(found, on="logged", how="anti")

    for name in (EVENT_ID, IMPRESSION_ID):
        left, right = add(left.join(right.drop_nulls(name), left_on=[*_KIND, EVENT_ID], right_on=[*_KIND, name]))
    nameless = pl.col(EVENT_ID).is_null()
    left, right = add(_near(left.filter(~nameless), right.filter(nameless), window))
    add(_near(left.filter(nameless), right, window))
    return found


def _near(left: pl.DataFrame, right: pl.DataFrame, window: float) -> pl.DataFrame:
    kinds = left.select(_KIND).join(right, on=_KIND, how="semi").unique().with_row_index("kind")
    left = left.join(kinds, on=_KIND).sort("kind", "time", "filed")
    right = right.join(kinds, on=_KIND).sort("kind", "time", "logged")
    partners = np.full(len(left), -1)
    if len(kinds):
        own_kinds, times, other_kinds, other_times = (
            side[name].to_numpy(writable=True) for side in (left, right) for name in ("kind", "time")
        )
        _pair(own_kinds, times, other_kinds, other_times, window, partners)
    paired = partners >= 0
    return pl.DataFrame([left["filed"].filter(paired), right["logged"].gather(partners[paired])])


@kernel
def _pair(kinds: Ints, times: Floats, other_kinds: Ints, other_times: Floats, window: float, partners: Ints) -> None:
    """Each row takes the earliest free one in its window, which pairs as many as can be."""
    other = 0
    for row in range(len(kinds)):
        while other < len(other_kinds) and (other_kinds[other], other_times[other]) < (kinds[row], times[row] - window):
            other += 1
        if other < len(other_kinds) and other_kinds[other] == kinds[row] and other_times[other] <= times[row] + window:
            partners[row] = other
            other += 1
