"""How much of the label a single column reveals."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recfunnel.components.columns import CLICKED, TIME
from recfunnel.components.data.values import flattened, parse_numbers

# Outcomes are columns of the events. A user's or an item's own feature may honestly explain far more.
MAX_EXPLAINED = {"events": 0.4, "users": 0.85, "items": 0.85}

_SAMPLE = 200_000
_MIN_OF_EACH_LABEL = 20
_TIME_BLOCKS = 10
_RARE = 10
_PRIOR_WEIGHT = 2


def labelled_sample(events: pl.DataFrame) -> pl.DataFrame | None:
    """Events in time order, each with its "row". None if there are too few clicks or skips to judge by."""
    if CLICKED not in events.columns:
        return None
    log = events.with_row_index("row").drop_nulls(CLICKED)
    if log.height > _SAMPLE:
        log = log[np.sort(np.random.default_rng(0).choice(log.height, _SAMPLE, replace=False))]
    is_mixed = min(log[CLICKED].sum(), (~log[CLICKED]).sum()) >= _MIN_OF_EACH_LABEL
    return log.sort(TIME, maintain_order=True) if is_mixed else None


def foretell(feature: pl.Series, clicked: pl.Series) -> tuple[float, NDArray[np.intp]]:
    """The share of the label's variance that the feature explains, and the clicks that it foretells.

    Rows are in time order, and each is predicted by the click rate of its value in other periods. That
    clears a feature with many values, such as a session's id, which only fits the rows it was counted on.
    """
    events = pl.DataFrame({"group": _groups(feature), "label": clicked.cast(pl.Float64)})
    label = pl.col("label")
    fold = pl.int_range(pl.len(), dtype=pl.Int64) * _TIME_BLOCKS // pl.len() % 2
    clicks, seen = (count.over("group") - count.over("group", "fold") for count in (label.sum(), pl.len()))
    guess = (clicks + _PRIOR_WEIGHT * label.mean()) / (seen + _PRIOR_WEIGHT)
    labels, guesses = events.with_columns(fold=fold).select(label, guess=guess).to_numpy().T
    explained = 1 - np.mean((labels - guesses) ** 2) / labels.var()
    return float(explained), np.flatnonzero((labels == 1) & (guesses > 0.5))


def _groups(feature: pl.Series) -> pl.Series:
    """Common values stand for themselves, rare numbers for their quantile, and rare text is pooled."""
    feature = feature if feature.dtype.is_float() else flattened(feature)
    numbers = parse_numbers(feature) if feature.dtype == pl.String else feature
    bins = int(len(feature) ** 0.5)
    quantile = (pl.col("number").rank("min").cast(pl.Int64) * bins // pl.len()).fill_null(-1)
    common = pl.col("value").rank("dense").cast(pl.Int64).fill_null(0)
    group = pl.when(pl.len().over("value") >= max(_RARE, bins // 10)).then(common).otherwise(-2 - quantile)
    return pl.DataFrame({"value": feature, "number": numbers}).select(group).to_series()
