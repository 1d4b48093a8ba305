"""Which columns of the log say who, what and when."""

import polars as pl

from recfunnel.components.data.delimited import header_key
from recfunnel.components.data.reading import describe_absence
from recfunnel.components.data.source import Source
from recfunnel.components.data.survey import names
from recfunnel.components.data.survey.draft import NONE, Hints, Section
from recfunnel.components.data.times import YEAR_1980, parse_times
from recfunnel.components.data.values import all_match, flattened, parse_numbers
from recfunnel.components.errors import UserError

_MOSTLY = 0.9


def choose_roles(log: Source, events: Section, hints: Hints) -> None:
    if log.text.is_empty():
        raise UserError(f"{log.pattern} has no rows.")
    for role, hint in (("user", hints.user), ("item", hints.item)):
        events.set(role, names.plain(named(log, hint) if hint else _the_only(log, role)))
    _choose_time(log, events, hints)
    for name in names.fitting("request", log.header)[:1]:
        ids = log.text[name].drop_nulls()
        if 2 * len(ids) > log.text.height:
            events.set("request", names.plain(name), "the rows of one slate or basket share it")
    for role, reason in (
        ("position", "place in the slate; never an input at request time"),
        ("event_id", "an event that is also posted to /events counts once"),
    ):
        for name in names.fitting(role, log.header)[:1]:
            if role != "position" or parse_numbers(flattened(log.text[name])).count():
                events.set(role, names.plain(name), reason)


def choose_click_roles(clicks: Source, section: Section, events: Section) -> None:
    header = set(map(header_key, clicks.header))
    for role in ("user", "item", "time", "request"):
        if (name := events.values.get(role)) and header_key(name) not in header:
            for found in names.fitting(role, clicks.header)[:1]:
                section.set(role, names.plain(found))


def named(log: Source, name: str) -> str:
    """The column that the user or the draft means by this name."""
    alike = [given for given in log.header if header_key(given) == header_key(name)]
    if not alike:
        raise UserError(f"{log.pattern} {describe_absence(name, log.header)}.")
    return name if name in alike else alike[0]


def _the_only(log: Source, role: str) -> str:
    found = names.fitting(role, log.header)
    if len(found) == 1:
        return found[0]
    advice = f"Name it with --{role}."
    if parse_numbers(pl.Series(log.header)).count():
        advice = "If that is data and not a header, name the columns, as in --columns user_id,item_id,timestamp."
    among = ", ".join(found or log.header)[:500]
    raise UserError(f"Cannot tell which column of {log.pattern} is the {role}, among: {among}. {advice}")


def _choose_time(log: Source, events: Section, hints: Hints) -> None:
    if hints.time == NONE:
        candidates = []
    elif hints.time:
        candidates = [named(log, hints.time)]
    else:
        others = [
            name for name in log.header if names.plain(name) not in (events.values["user"], events.values["item"])
        ]
        candidates = [name for name in others if _may_be_the_time(log.text[name])]
        candidates = names.fitting("time", candidates) or candidates
    if not candidates:
        events.set("time", False, "no time column, so the file's order is taken for time order: check that it is")
        return
    # The fullest, and then the finest: a time rather than its date.
    name = min(candidates, key=lambda name: (log.text[name].null_count(), -log.text[name].n_unique()))
    cells = flattened(log.text[name]).drop_nulls()
    times = parse_times(cells, hints.time_format)
    if times.count() < _MOSTLY * len(cells):
        raise UserError(
            f"In the column '{name}', '{cells.filter(times.is_null())[0]}' is not a time. Pass --time-format, "
            "such as '%d/%m/%Y %H:%M', or name another column with --time, or pass --time none."
        )
    has_no_zone = cells.head(1).str.contains(r"(?i):\d\d([.,]\d+)?( ?[AP]M)?$").any()
    is_zoned = cells.head(1).str.contains(r":.*[+-]\d\d:\d\d$").any()
    events.set("time", names.plain(name), "read as UTC, or else set timezone" if has_no_zone and not is_zoned else "")
    if hints.time_format:
        events.set("time_format", hints.time_format)


def _may_be_the_time(cells: pl.Series) -> bool:
    top = flattened(cells.drop_nulls().head(100))
    if top.is_empty() or names.has_word(cells.name, names.OTHER_TIME):
        return False
    if names.has_word(cells.name, "timestamp|datetime|date"):
        return True
    numbers = parse_numbers(top)
    if numbers.count():
        is_named = names.has_word(cells.name, names.TIME) or bool(names.fitting("time", [cells.name]))
        return is_named and bool((numbers > YEAR_1980).all())
    return all_match(top, names.DATE)
