"""The log as rows of the events table. What was returned is not taken for what was shown and skipped."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic_core import from_json
from sqlalchemy import true

from recfunnel.components import columns
from recfunnel.components.columns import CLICKED, DWELL, EVENT_ID, ITEM, POSITION, REQUEST, SCORE, TIME, USER
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import JUDGED
from recfunnel.components.data.times import format_time
from recfunnel.components.data.values import spell_category
from recfunnel.components.log import tables
from recfunnel.components.log.attribution import Attribution, attribute, exploded
from recfunnel.components.log.frames import read_events, read_responses
from recfunnel.components.log.horizon import horizon, received, stamp_before
from recfunnel.components.log.store import EventLog
from recfunnel.components.log.traffic import SILENCE

logger = logging.getLogger(__name__)

# For matching with the files: a row bears the time of its response, and may stand for an impression and a click.
HAPPENED, IMPRESSION_ID = "happened", "impression_id"

_RUNS_FOR_A_MEDIAN = 10


def logged_rows(log: EventLog, read_at: float, window: float, config: Config) -> pl.DataFrame | None:
    """A row for each exposure that is known or can be assumed, and for each other click. None if there is no event.

    They are in order of slate, then of position, which counts from 0.
    Nothing depends on the wall clock, so an unchanged log gives the same rows.
    """
    start = horizon(log, read_at, config.log.max_rows)
    older = None if start is None else _older_rows(log, start, config)
    recent = _recent_rows(log, start, read_at, window, config.events.context)
    parts = [rows for rows in (older, recent) if rows is not None and len(rows)]
    return pl.concat(parts, how="diagonal") if parts else None


def _older_rows(log: EventLog, until: float, config: Config) -> pl.DataFrame:
    """Beyond the horizon there are no responses, only the events that keep an item from being recommended again."""
    kind = true() if config.serving.exclude == "shown" else tables.events.c.clicked
    if start := stamp_before(log, until, config.log.max_rows, kind):
        logger.warning("  Events logged before %s are not read. log.max_rows sets how many are.", format_time(start))
    events = read_events(log, received(log, tables.events, start, until), kind, extra=(EVENT_ID, DWELL))
    return events.rename({"time": TIME}).with_columns(
        pl.lit(False).alias(JUDGED),
        pl.lit(None, pl.Float64).alias(POSITION),
        pl.lit(None, pl.String).alias(IMPRESSION_ID),
        pl.col(TIME).alias(HAPPENED),
    )


def _recent_rows(
    log: EventLog, start: float | None, read_at: float, window: float, context: Sequence[str]
) -> pl.DataFrame | None:
    events = read_events(log, received(log, tables.events, start, read_at), extra=(EVENT_ID, DWELL))
    if events.is_empty():
        return None
    responses = read_responses(log, received(log, tables.responses, start, read_at), extra=("context", "chances"))
    attribution = attribute(responses, events, window)
    touched, other_clicks = _touched(attribution)
    settled = _settled(_slates(attribution.responses, touched), closed_by=events["time"].sort()[-1] - window)

    assumed = attribution.responses.filter("assumed", pl.col("response").is_in(settled.implode()))
    skips = (
        exploded(assumed.lazy().select("response", USER, "item_ids"))
        .join(touched.lazy(), on=["response", ITEM], how="anti")
        .with_columns(slate="response", clicked=False)
        .collect()
    )
    rows = pl.concat([touched, skips, other_clicks], how="diagonal")
    rows = rows[rows.select(pl.arg_sort_by("slate", POSITION, "event", nulls_last=True)).to_series()]
    return _completed(rows, attribution.responses, settled, context)


def _touched(attribution: Attribution) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The exposures that have events, each in its `slate`; and the clicks that are no exposure's first."""
    events = attribution.events.with_row_index("event").sort("time", maintain_order=True)
    clicked, exposure = pl.col(CLICKED), pl.col("exposure")
    is_other = clicked & (exposure.is_null() | ~pl.struct(exposure, clicked).is_first_distinct())
    others = events.filter(is_other).select(
        "event", "time", USER, ITEM, CLICKED, DWELL, EVENT_ID, pl.when(exposure.is_null()).then(REQUEST)
    )
    telling = events.filter(~is_other).with_columns(pl.when(~clicked).then(EVENT_ID).alias(IMPRESSION_ID))
    touched = (
        telling.sort(~clicked, maintain_order=True)  # The click first.
        .group_by(exposure)
        .agg(
            pl.col(USER, ITEM, CLICKED, DWELL, EVENT_ID, "response", POSITION).first(),
            pl.col(REQUEST, IMPRESSION_ID).last(),
            pl.col("time", "event").min(),
            pl.col("time").first().alias(HAPPENED),
        )
        .drop("exposure")
    )
    # Impressions that match no response make slates of their own: by the site's request id, or else by moment.
    own = pl.col("event").min().over(USER, REQUEST, pl.when(pl.col(REQUEST).is_null()).then("time"))
    return touched.with_columns(slate=pl.coalesce("response", own + len(attribution.responses))), others


def _slates(responses: pl.DataFrame, touched: pl.DataFrame) -> pl.DataFrame:
    """Every list that counts as shown, in time order, and whether it got a click."""
    shown = responses.filter(pl.col("assumed") | pl.col("reported")).select("time", slate="response")
    own = touched.filter(pl.col("response").is_null()).group_by("slate").agg(pl.col("time").min())
    clicked = pl.col("slate").is_in(touched.filter(CLICKED)["slate"].implode())
    return pl.concat([shown, own], how="diagonal").sort("time", "slate").with_columns(clicked=clicked)


def _settled(slates: pl.DataFrame, closed_by: float) -> pl.Series:
    """The slates whose lack of a click means something: feedback was arriving, and their window has closed.

    It was arriving between two slates that got a click, unless the run between them is too long to be chance.
    Runs are counted in slates, so the rule suits ten visitors a day as it does a million.
    """
    clicked = slates[CLICKED].to_numpy()
    runs = np.diff(np.flatnonzero(clicked)) - 1
    usual = np.median(runs) if len(runs) >= _RUNS_FOR_A_MEDIAN else 0
    heard = np.concatenate([[False], runs <= SILENCE * (usual + 1), [False]])[np.cumsum(clicked)] | clicked
    return slates.filter(pl.Series(heard), pl.col("time") <= closed_by)["slate"]


def _completed(rows: pl.DataFrame, responses: pl.DataFrame, settled: pl.Series, context: Sequence[str]) -> pl.DataFrame:
    """With the time, request id, context and click chance that each row's response had."""

    def of_response(cells: pl.Series) -> pl.Expr:
        return pl.lit(cells).gather(pl.col("response"))

    chances = pl.Series(np.frombuffer(b"".join(responses["chances"].drop_nulls()), np.float32), nan_to_null=True)
    counts = responses["chances"].bin.size() // 4
    time = pl.coalesce(of_response(responses["time"]), "time")
    return rows.select(
        USER,
        ITEM,
        time.alias(TIME),
        CLICKED,
        pl.col("slate").is_in(settled.implode()).fill_null(False).alias(JUDGED),
        pl.coalesce(of_response(responses[REQUEST]), REQUEST).alias(REQUEST),
        pl.col(POSITION).cast(pl.Float64),
        DWELL,
        pl.lit(chances).gather(of_response(counts.cum_sum() - counts) + pl.col(POSITION)).cast(pl.Float64).alias(SCORE),
        *(of_response(_spelled(responses["context"], name)).alias(columns.context(name)) for name in context),
        EVENT_ID,
        IMPRESSION_ID,
        pl.coalesce(HAPPENED, time).alias(HAPPENED),
    )


def _spelled(contexts: pl.Series, name: str) -> pl.Series:
    """One field of each context, as the files would have it."""
    values = {text: from_json(text).get(name) for text in contexts.unique()}
    spellings = {text: spell_category(value) for text, value in values.items() if value is not None}
    return contexts.replace_strict(spellings, default=None, return_dtype=pl.String)
