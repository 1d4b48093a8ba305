"""Which exposure each event is about. Training and the gates both count by these rules.

An exposure is an item of a response, or an impression that matches none. A response counts as shown if some of its
impressions were reported, and then only in those items; or else if it came from `/recommend`, and then in all.
"""

from dataclasses import dataclass

import polars as pl

_PAIR = ["user_id", "item_id"]
_NAME = [*_PAIR, "request_id"]


@dataclass(frozen=True)
class Attribution:
    """`responses` gain their number as `response`, and the flags `assumed` and `reported`.

    `events` gain `exposure`, a number that events about the same exposure share, with its `response` and its
    `position` there, from 0. These are null where an event joins nothing.
    """

    responses: pl.DataFrame
    events: pl.DataFrame

    def counts(self) -> pl.DataFrame:
        """The responses, with their `impressions` and `clicks`. An exposure is clicked once at most."""
        touched = (
            self.events.drop_nulls("response")
            .group_by("response", "position")
            .agg(pl.col("clicked").any())
            .group_by("response")
            .agg(impressions=pl.len(), clicks=pl.col("clicked").sum())
        )
        assumed, reported = pl.col("assumed"), pl.col("reported")
        impressions = pl.when(assumed).then(pl.col("item_ids").list.len()).when(reported).then("impressions")
        clicks = pl.when(assumed | reported).then("clicks")
        return self.responses.join(touched, on="response", how="left", maintain_order="left").with_columns(
            impressions=impressions.fill_null(0).cast(pl.Int64), clicks=clicks.fill_null(0).cast(pl.Int64)
        )


def attribute(responses: pl.DataFrame, events: pl.DataFrame, window: float) -> Attribution:
    """An event joins by its request id, or else that user's latest exposure of the item within `window` seconds."""
    responses, events = responses.with_row_index("response"), events.with_row_index("event")
    returned = _returned(responses, events)
    keys = events.select("event", "time", "clicked", *_NAME).with_columns(exposure=pl.lit(None, pl.Int64))
    keys = _by_request(keys, returned)

    impressions = _by_time(keys.filter(~pl.col("clicked")), returned, window)
    first = pl.when(pl.col("request_id").is_null()).then("event").otherwise(pl.col("event").min().over(_NAME))
    impressions = impressions.with_columns(pl.col("exposure").fill_null(len(returned) + first.cast(pl.Int64)))
    reported = pl.col("response").is_in(returned.join(impressions, on="exposure", how="semi")["response"].implode())
    responses = responses.with_columns(reported=reported, assumed=~reported & (pl.col("route") == "recommend"))

    assumed = returned.join(responses.filter("assumed").select("response"), on="response", how="semi")
    shown = pl.concat(part.select("time", "exposure", *_PAIR) for part in (assumed, impressions))
    clicks = _by_time(_by_request(keys.filter("clicked"), impressions), shown, window)

    places = returned.select("exposure", "response", "position")
    joined = pl.concat([impressions, clicks]).sort("event").select("exposure")
    joined = joined.join(places, on="exposure", how="left", maintain_order="left")
    return Attribution(responses, events.drop("event").hstack(joined))


def exploded(responses: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each item, with its `position`."""
    positions = pl.int_ranges(pl.col("item_ids").list.len(), dtype=pl.Int32)
    return responses.with_columns(position=positions).explode("item_ids", "position").rename({"item_ids": "item_id"})


def _returned(responses: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The items of responses that some event could be about. Most have none, and are never held all at once."""
    returned = (
        exploded(responses.lazy().select("response", "user_id", "item_ids"))
        .join(events.lazy().select(_PAIR), on=_PAIR, how="semi")
        .sort("response", "position")
        .unique(["response", "item_id"], keep="first", maintain_order=True)
        .with_row_index("exposure")
        .cast({"exposure": pl.Int64})
        .collect(engine="streaming")
    )
    return returned.hstack(responses.select("time", "request_id")[returned["response"]])


def _by_request(events: pl.DataFrame, exposures: pl.DataFrame) -> pl.DataFrame:
    named = exposures.group_by(_NAME).agg(found=pl.col("exposure").min())
    return _filled(events.join(named, on=_NAME, how="left"))


def _by_time(events: pl.DataFrame, exposures: pl.DataFrame, window: float) -> pl.DataFrame:
    earlier = exposures.select("time", *_PAIR, found="exposure").sort("time", "found")
    return _filled(
        events.sort("time").join_asof(earlier, on="time", by=_PAIR, tolerance=window, check_sortedness=False)
    )


def _filled(events: pl.DataFrame) -> pl.DataFrame:
    return events.with_columns(exposure=pl.coalesce("exposure", "found")).drop("found")
