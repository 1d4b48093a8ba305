"""Finds a feature that reveals the label by itself, as an outcome of the event does."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl
from great_expectations import expectations as gxe
from numpy.typing import NDArray

from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.data.loading import Sources
from recfunnel.components.data.source import Source
from recfunnel.components.data.values import flattened, parse_numbers
from recfunnel.validations.data.expectations import Rule, Suite

# Outcomes are columns of the events. A user's or an item's own feature may honestly explain far more.
MAX_EXPLAINED = {"events": 0.4, "users": 0.85, "items": 0.85}

_SAMPLE = 200_000
_MIN_OF_EACH_LABEL = 20
_TIME_BLOCKS = 10
_RARE = 10
_PRIOR_WEIGHT = 2


def label_is_not_given_away(sources: Sources, trusted: Collection[str]) -> Iterator[Suite]:
    log = sources.events.typed.with_row_index("row").sort(TIME, maintain_order=True)
    if log.height > _SAMPLE:
        log = log[np.sort(np.random.default_rng(0).choice(log.height, _SAMPLE, replace=False))]
    clicked = log[CLICKED]
    if min(clicked.sum(), (~clicked).sum()) < _MIN_OF_EACH_LABEL:
        return
    yield _suite(sources.events, log["row"], clicked, trusted)
    for table, key in ((sources.users, USER), (sources.items, ITEM)):
        if table is not None:
            numbered = table.typed.select(key).with_row_index("row")
            rows = log.select(key).join(numbered, on=key, how="left", maintain_order="left")["row"]
            yield _suite(table, rows, clicked, trusted)


def _suite(source: Source, rows: pl.Series, clicked: pl.Series, trusted: Collection[str]) -> Suite:
    """`rows` gives each sampled event's row of `source`."""
    shares, rules = {}, []
    for column in source.columns:
        if not column.is_feature or column.given in trusted:
            continue
        share, foretold = _foretell(source.typed[column.name].gather(rows), clicked)
        shares[column.name] = [share]
        rules.append(
            Rule(
                f"'{column.given}' does not give the label away",
                column,
                gxe.ExpectColumnMaxToBeBetween(column=column.name, max_value=MAX_EXPLAINED[source.name]),
                f"'{column.given}' gives the label away: it explains {share:.0%} of the label's variance "
                f"and foretells {len(foretold):,} of {clicked.sum():,} clicks",
                "Take it out of the config or, if it is known before the request, list it in "
                "trusted_features under [checks].",
                source.examples(rows.gather(foretold).drop_nulls().unique(maintain_order=True), column),
            )
        )
    return Suite(source, pl.DataFrame(shares), rules)


def _foretell(feature: pl.Series, clicked: pl.Series) -> tuple[float, NDArray[np.intp]]:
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
