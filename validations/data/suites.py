"""The data suites, built from the config."""

from collections.abc import Iterator

import polars as pl
from great_expectations import expectations as gxe
from great_expectations.expectations.row_conditions import Column as Where

from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config.sources import CheckSettings
from recfunnel.components.data.events import IN_THE_FUTURE
from recfunnel.components.data.ids import ROUNDED
from recfunnel.components.data.loading import Sources
from recfunnel.components.data.reading import describe_absence
from recfunnel.components.data.schema import Column
from recfunnel.components.data.source import Source
from recfunnel.components.data.times import YEAR_1980
from recfunnel.validations.data.expectations import Rule, Suite
from recfunnel.validations.data.giveaway import label_is_not_given_away

MIN_CLICKS = 100
MIN_DISTINCT = {USER: 2, ITEM: 5, TIME: 2}
MAX_FUTURE_SHARE = 0.1


def columns_exist(sources: Sources, _: CheckSettings) -> Iterator[Suite]:
    for source in sources.all():
        rules = [
            Rule(
                f"'{column.given}' is there",
                column,
                gxe.ExpectColumnToExist(column=column.given),
                f"{source.pattern} {describe_absence(column.given, source.header)}",
                "If the log has no times, set time = false under [events]." if column.name == TIME else "",
            )
            for column in source.columns
        ]
        yield Suite(source, source.text.clear(), rules)


def values_are_valid(sources: Sources, _: CheckSettings) -> Iterator[Suite]:
    for source in sources.all():
        checked = [column for column in source.columns if column.required or column.kind.accepts]
        rules = [rule for column in checked for rule in _value_rules(source, column)]
        # Great Expectations hashes the whole frame, which is slow for text: it gets only what the rules read.
        filled = {
            _written(column): pl.when(source.text[column.given].is_not_null()).then(pl.lit(1, pl.Float32))
            for column in checked
        }
        read = {rule.expectation.dict()["column"] for rule in rules}
        frame = source.typed.with_columns(**filled).select(sorted(read.union(filled)))
        yield Suite(source, frame, rules)


def log_can_teach(sources: Sources, settings: CheckSettings) -> Iterator[Suite]:
    events = sources.events
    yield _future_is_rare(events)
    yield _enough_data(events)
    if events.typed.is_empty():
        return
    if sources.items:
        yield _items_are_known(events, sources.items, settings.max_unknown_item_share)
    if sources.users:
        yield _some_user_is_known(events, sources.users)
    yield from label_is_not_given_away(sources, settings.trusted_features)


def _written(column: Column) -> str:
    return f"written.{column.name}"


def _value_rules(source: Source, column: Column) -> Iterator[Rule]:
    given, is_log = column.given, source.name == "events"
    if column.required:
        yield Rule(
            f"'{given}' is filled in",
            column,
            gxe.ExpectColumnValuesToNotBeNull(column=_written(column)),
            f"'{given}' is empty in {{count}} rows",
            "To leave such rows out, set skip_incomplete_events = true under [checks]." if is_log else "",
        )
    if column.required and not is_log:
        yield Rule(
            f"'{given}' is unique",
            column,
            gxe.ExpectColumnValuesToBeUnique(column=column.name),
            f"{{count}} rows share their '{given}' with a different row",
            "Keep one row for each.",
        )
    if column.name in (USER, ITEM) and source.counts(column.name)[column.name].str.contains(ROUNDED).any():
        yield Rule(
            f"'{given}' has all its digits",
            column,
            gxe.ExpectColumnValuesToNotMatchRegex(column=column.name, regex=ROUNDED),
            f"'{given}' was rounded like a number in {{count}} rows",
            "Different ids may now read the same. Export the column again, as text.",
        )
    if column.kind.accepts:
        filled = Where(_written(column)).is_not_null()
        yield Rule(
            f"'{given}' can be read",
            column,
            gxe.ExpectColumnValuesToNotBeNull(column=column.name, row_condition=filled),
            f"'{given}' is not {column.kind.accepts} in {{count}} rows",
        )
    if column.name == TIME and is_log:
        # A log may count from zero, but then all of it does.
        is_calendar = source.typed.select(pl.col(TIME).median() > YEAR_1980).item()
        yield Rule(
            f"'{given}' is in range",
            column,
            gxe.ExpectColumnValuesToBeBetween(column=TIME, min_value=YEAR_1980 if is_calendar else 0),
            f"'{given}' is before {1980 if is_calendar else 1970} in {{count}} rows",
            "Look for a placeholder, or for seconds among milliseconds.",
        )


def _future_is_rare(events: Source) -> Suite:
    column = events.column(TIME)
    future = next((rows for rows in events.left_out if rows.reason == IN_THE_FUTURE), None)
    count, examples = (future.count, future.examples) if future else (0, ())
    rule = Rule(
        f"'{column.given}' is seldom in the future",
        column,
        gxe.ExpectColumnMaxToBeBetween(column="future", max_value=MAX_FUTURE_SHARE * (count + events.typed.height)),
        f"'{column.given}' is in the future in {{count}} rows, over {MAX_FUTURE_SHARE:.0%} of the log",
        "Check its unit and zone: a time with no zone is read in timezone, by default UTC.",
        examples,
    )
    return Suite(events, pl.DataFrame({"future": [count]}), [rule])


def _enough_data(events: Source) -> Suite:
    has_label = CLICKED in events.typed.columns
    counted = events.column(CLICKED if has_label else ITEM)
    rules = [
        Rule(
            "there are enough clicks",
            counted,
            gxe.ExpectColumnMinToBeBetween(column=CLICKED, min_value=MIN_CLICKS),
            f"too little data to train on: {{count}} clicks in '{counted.given}'; {MIN_CLICKS} are needed",
        )
    ]
    for name, least in MIN_DISTINCT.items():
        column = events.column(name)
        rules.append(
            Rule(
                f"'{column.given}' varies enough",
                column,
                gxe.ExpectColumnMinToBeBetween(column=name, min_value=least),
                f"too little data to train on: '{column.given}' has {{count}} values; {least} are needed",
            )
        )
    clicks = (pl.col(CLICKED).sum() if has_label else pl.len()).alias(CLICKED)
    ids = {key: pl.lit(len(events.counts(key))) for key in (USER, ITEM)}
    return Suite(events, events.typed.select(pl.n_unique(TIME), clicks, **ids), rules)


def _items_are_known(events: Source, items: Source, max_share: float) -> Suite:
    column, unknown = events.column(ITEM), events.count_unknown_to(items, ITEM)
    most = max_share * events.typed.height
    rule = Rule(
        f"'{column.given}' is in the items table",
        column,
        gxe.ExpectColumnMaxToBeBetween(column="unknown", max_value=most),
        f"'{column.given}' is unknown to {items.pattern} in {{count}} of {events.typed.height:,} rows",
        f"{_sample_ids(items, ITEM)} If that is expected, raise max_unknown_item_share under [checks].",
        events.examples((~items.holds(events.typed[ITEM])).arg_true(), column) if unknown > most else (),
    )
    return Suite(events, pl.DataFrame({"unknown": [unknown]}), [rule])


def _some_user_is_known(events: Source, users: Source) -> Suite:
    column = events.column(USER)
    rule = Rule(
        f"'{column.given}' is in the users table",
        column,
        gxe.ExpectColumnMaxToBeBetween(column="unknown", max_value=events.typed.height - 1),
        f"'{column.given}' is unknown to {users.pattern} in all {{count}} rows",
        _sample_ids(users, USER),
        events.examples(range(events.typed.height), column),
    )
    return Suite(events, pl.DataFrame({"unknown": [events.count_unknown_to(users, USER)]}), [rule])


def _sample_ids(table: Source, key: str) -> str:
    ids = table.typed[key].head(2)
    return f"Its ids look like {' and '.join(map(repr, ids))}." if len(ids) else "It has no rows."
