"""What counts as a click, and which rows are no events at all."""

import math

import numpy as np
import polars as pl

from recfunnel.components.data import metarank
from recfunnel.components.data.conditions import is_condition
from recfunnel.components.data.source import Source
from recfunnel.components.data.survey import names
from recfunnel.components.data.survey.draft import NONE, Hints, Section
from recfunnel.components.data.survey.roles import named
from recfunnel.components.data.values import flattened, parse_labels, parse_numbers, without_placeholders
from recfunnel.components.errors import UserError

_SHOWN = "impress|impressions?|imp|shown|displayed|display|expos(e|ed|ure)|served|seen|skip(ped)?|ranking"
_VIEW = "view|viewed|show"
_CLICK = "click|clicked|tap"
_REJECTED = "removed?|return(ed)?|refund(ed)?|cancel(l?ed)?|disliked?|unlike|unfollow|hide|hate|dismiss(ed)?|deleted?"
_MAX_TYPES = 30
_SCALES = (1, 5, 10, 100)
_LIKED_SHARE_OF_SCALE = 0.7
_MIN_SHARE = 0.1


def choose_label(log: Source, events: Section, hints: Hints) -> None:
    if hints.label == NONE:
        events.remark("No label: every row is a positive.")
    elif hints.label:
        events.set("label", hints.label if is_condition(hints.label) else names.plain(named(log, hints.label)))
    elif metarank.KIND in log.header:
        events.set("label", metarank.ROLES["label"], "each interaction marks its item in a ranking as clicked")
    elif not any(choose(log, events) for choose in (_from_flag, _from_shown_list, _from_type, _from_rating)):
        others = [name for name in log.header if not names.has_word(name, names.CONTEXT) and not names.is_blank(name)]
        flags = names.fitting("label", others) or [name for name in others if _is_flag(log.text[name])]
        if flags:
            raise UserError(
                f"Cannot tell whether one of these columns says if the item was clicked: {', '.join(flags)[:500]}. "
                "Pass --label with the column or a condition on it or, if every row is a positive, --label none."
            )
        events.remark("No column says what was skipped, so every row is a positive.")


def choose_filter(log: Source, events: Section) -> None:
    kept: dict[str, str] = {}
    for name in names.fitting("quantity", log.header)[:1]:
        cells = without_placeholders(flattened(log.text[name])).drop_nulls()
        if returns := (parse_numbers(cells) <= 0).fill_null(True).sum():
            kept[f"{names.in_condition(name)} > 0"] = f"{returns:,} returns"
    if kinds := _event_types(log):
        name, types = kinds
        if rejected := _among(types, _REJECTED):
            kept[f"{names.in_condition(name)} not in {rejected}"] = "rows that show no interest"
    for role in ("user", "item"):
        ids = flattened(log.text[named(log, events.values[role])]).unique().drop_nulls().sort()
        others = ids.filter(parse_numbers(ids).is_null())
        if 0 < len(others) < len(ids) and without_placeholders(others).is_null().all():
            condition = f"{names.in_condition(ids.name)} not in {others.to_list()}"
            kept[condition] = f"what looks like no {role}, among ids that are numbers"
    if kept:
        events.set("where", " and ".join(kept), f"leaves out {', and '.join(kept.values())}")


def _is_flag(cells: pl.Series) -> bool:
    values = flattened(cells).drop_nulls().unique()
    labels = parse_labels(values)
    return not labels.has_nulls() and labels.n_unique() == 2


def _from_flag(log: Source, events: Section) -> bool:
    for name in names.fitting("label", log.header)[:1]:
        cells = flattened(log.text[name])
        labels, counts = parse_labels(cells), parse_numbers(cells)
        if labels.count() < counts.count() == cells.count():
            events.set("label", f"{names.in_condition(name)} > 0", "a row is an impression, clicked or skipped")
        elif cells.has_nulls() and labels.count() and labels.all():
            events.set("label", f"{names.in_condition(name)} == True", "a row is an impression; empty means skipped")
        elif labels.count():
            rate = f"a row is an impression, and {labels.sum() / labels.count():.1%} were clicked"
            events.set("label", names.plain(name), rate)
    return "label" in events.values


def _from_shown_list(log: Source, events: Section) -> bool:
    for name in names.fitting("shown", log.header)[:1]:
        if flattened(log.text[name]).str.contains(r"[|,]").any():
            events.set("shown", names.plain(name), "a row is a click, and the other items in this list are skips")
            if log.text[name].dtype == pl.String and not log.text[name].str.contains("|", literal=True).any():
                events.set("list_separator", ",")
    return "shown" in events.values


def _event_types(log: Source) -> tuple[str, list[str]] | None:
    for name in names.fitting("type", log.header)[:1]:
        if 1 < len(types := flattened(log.text[name]).drop_nulls().unique().sort()) <= _MAX_TYPES:
            return name, types.to_list()
    return None


def _among(types: list[str], pattern: str) -> list[str]:
    return [kind for kind in types if names.has_word(kind, pattern)]


def _from_type(log: Source, events: Section) -> bool:
    if not (kinds := _event_types(log)):
        return False
    name, types = kinds[0], [kind for kind in kinds[1] if not names.has_word(kind, _REJECTED)]
    shown = _among(types, _SHOWN)
    if not shown and _among(types, _CLICK):
        # Beside clicks, a view is an impression. Without them, it is a visit to the item's page.
        shown = _among(types, _VIEW)
    positive = [kind for kind in types if kind not in shown]
    if shown and positive:
        reason = f"a row of {' or '.join(shown)} is a skip, unless one of these follows it"
        events.set("label", f"{names.in_condition(name)} in {positive}", reason)
    else:
        events.remark(f"No {names.plain(name)} is an impression, so every row is a positive: {', '.join(types)}.")
    return True


def _from_rating(log: Source, events: Section) -> bool:
    for name in names.fitting("rating", log.header)[:1]:
        ratings = parse_numbers(flattened(log.text[name]))
        if not ratings.count():
            return False
        highest = float(np.quantile(ratings.drop_nulls().to_numpy(), 0.9))
        least = math.ceil(_LIKED_SHARE_OF_SCALE * next((top for top in _SCALES if highest <= top), highest))
        condition, low = f"{names.in_condition(name)} >= {least}", (ratings < least).sum() / ratings.count()
        instead = f'To count a rating under {least} as a skip, set label = "{condition}".'
        # On a scale of stars, 0 is a common way to write "not rated".
        if ratings.null_count() + (ratings == 0).sum() * (least > 1) > _MIN_SHARE * len(ratings):
            events.remark("Many rows have no rating, so every row is a positive.")
        elif low >= _MIN_SHARE:
            reason = f"the {low:.0%} of ratings under {least} are skips; without this line, every row is a positive"
            events.set("label", condition, reason)
        else:
            events.remark(f"Only {low:.0%} of ratings are under {least}, so every row is a positive. {instead}")
        return True
    return False
