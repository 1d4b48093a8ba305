"""Choices that rest on what users did: the context, and what is not recommended again."""

import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, REQUEST, TIME, USER
from recfunnel.components.data import metarank
from recfunnel.components.data.conditions import is_condition, names_event_types
from recfunnel.components.data.leakage import MAX_EXPLAINED, foretell, labelled_sample
from recfunnel.components.data.schema import FILE_ORDER
from recfunnel.components.data.source import Source
from recfunnel.components.data.survey import names
from recfunnel.components.data.survey.draft import Section
from recfunnel.components.data.values import flattened

_MAX_CONTEXT_VALUES = 300
_SAME_VISIT_SECONDS = 3600
_OFTEN = 0.1
_SELDOM = 0.02
_OUTCOME = "as outcomes of the event, which no request knows and which would leak the label"


def choose_context(log: Source, events: Section) -> None:
    """Only a column that is surely known before the request, since any other would leak."""
    taken = {column.given for column in log.columns} | {metarank.KIND, *names.fitting("type", log.header)}
    sample = labelled_sample(log.typed)
    context = []
    for name in log.header:
        if name in taken or names.is_blank(name):
            continue
        cells = flattened(log.text[name])
        count = cells.n_unique()
        is_place = names.has_word(name, names.PLACE)
        is_context = is_place or names.has_word(name, names.CONTEXT)
        if count <= 1:
            reason = "as the same in every row"
        elif names.has_word(name, names.OUTCOME) or (
            sample is not None and foretell(cells.gather(sample["row"]), sample[CLICKED])[0] > MAX_EXPLAINED["events"]
        ):
            reason = _OUTCOME
        elif is_context and not is_place and count <= _MAX_CONTEXT_VALUES:
            reason = None
        elif _follows(cells, log.typed[USER]):
            reason = "as they describe the user, and belong in a --users file"
        elif _follows(cells, log.typed[ITEM]):
            reason = "as they describe the item, and belong in an --items file"
        elif is_place and count <= _MAX_CONTEXT_VALUES:
            reason = None
        else:
            reason = "as not surely known at request time (a category that is may go in context)"
        if reason:
            events.leave_out(names.plain(name), reason)
        else:
            context.append(names.plain(name))
    if context:
        events.set("context", context, "known at request time: send it with each request")


def _follows(cells: pl.Series, ids: pl.Series) -> bool:
    """Whether nearly every id with several rows has one value."""
    each = pl.DataFrame({"id": ids, "cell": cells}).drop_nulls().group_by("id").agg(pl.len(), pl.n_unique("cell"))
    return bool(each.filter(pl.col("len") > 1).select((pl.col("cell") == 1).mean() > 1 - _OFTEN).item())


def skip_incomplete_events(log: Source, checks: Section) -> None:
    empty = {column.given: log.text[column.given].null_count() for column in log.columns if column.required}
    if gaps := [f"{count:,} rows have no {name}" for name, count in empty.items() if count]:
        checks.set("skip_incomplete_events", True, f"{', '.join(gaps)}, out of {log.text.height:,}")


def choose_exclude(log: Source, serving: Section, events: Section) -> None:
    rows = log.typed.drop_nulls([USER, ITEM, TIME])
    has_skips = CLICKED in rows.columns and not rows[CLICKED].all()
    pause = 0 if log.column(TIME).given == FILE_ORDER else _SAME_VISIT_SECONDS
    again = _repeats(rows.filter(CLICKED) if has_skips else rows, pause)
    clicks = f"{again:.1%} of positives repeat an item of the user's earlier visits"
    label = events.values.get("label", "")
    is_rated = is_condition(label) and not names_event_types(label) and names.has_word(label, "rating|stars|overall")
    if again >= _OFTEN:
        serving.set("exclude", "none", f"{clicks}, so items are offered again")
    elif has_skips and is_rated:
        serving.set("exclude", "shown", "an item that was rated, high or low, is not offered again")
    elif has_skips and (shown := _repeats(rows, 0)) < _SELDOM:
        serving.set("exclude", "shown", f"only {shown:.1%} of impressions repeat an item, as in a feed")
    else:
        serving.set("exclude", "clicked", f"only {clicks}")


def _repeats(rows: pl.DataFrame, pause: float) -> float:
    """The share of rows whose user had the item in another request, over `pause` seconds before."""
    if REQUEST in rows.columns:
        rows = rows.filter(pl.struct(USER, ITEM, REQUEST).is_first_distinct() | pl.col(REQUEST).is_null())
    is_repeat = pl.col(TIME) > pl.col(TIME).min().over(USER, ITEM) + pause
    return float(rows.select(is_repeat.mean().fill_null(0)).item())
