"""Finds a feature that reveals the label by itself, as an outcome of the event does."""

from collections.abc import Collection, Iterator

import polars as pl
from great_expectations import expectations as gxe

from recfunnel.components.columns import CLICKED, ITEM, USER
from recfunnel.components.data.leakage import MAX_EXPLAINED, foretell, labelled_sample
from recfunnel.components.data.loading import Sources
from recfunnel.components.data.source import Source
from recfunnel.validations.data.expectations import Rule, Suite


def label_is_not_given_away(sources: Sources, trusted: Collection[str]) -> Iterator[Suite]:
    if (log := labelled_sample(sources.events.typed)) is None:
        return
    clicked = log[CLICKED]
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
        share, foretold = foretell(source.typed[column.name].gather(rows), clicked)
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
