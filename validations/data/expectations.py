"""Runs Great Expectations, and words its verdicts for the person who has to mend the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import polars as pl
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation import Expectation

from recfunnel.components.data.schema import Column
from recfunnel.components.data.source import EXAMPLES, Example, Source
from recfunnel.validations.data.report import Check


@dataclass(frozen=True)
class Rule:
    """An expectation, and what to say when it fails. In `fault`, {count} stands for what it counted.

    Where the expectation is about an aggregate, it cannot point at rows, so `examples` does.
    """

    name: str
    column: Column
    expectation: Expectation
    fault: str
    advice: str = ""
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Suite:
    """Rules about `frame`, whose rows are those of `source` wherever a rule is about rows."""

    source: Source
    frame: pl.DataFrame
    rules: Sequence[Rule]

    def run(self) -> list[Check]:
        if not self.rules:
            return []
        quiet = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            progress_bars=ProgressBarsConfig(globally=False),
        )
        context = gx.get_context(quiet, mode="ephemeral")
        batch = context.data_sources.pandas_default.read_dataframe(self.frame.to_pandas())
        # Results come back in an order of their own.
        numbered = [rule.expectation.copy(update={"meta": {"rule": n}}) for n, rule in enumerate(self.rules)]
        outcome = batch.validate(
            gx.ExpectationSuite(name=self.source.name, expectations=numbered),
            result_format={"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLES},
        )
        results = {
            result.expectation_config.meta["rule"]: result
            for result in outcome.results
            if result.expectation_config and result.expectation_config.meta
        }
        return [self._word(rule, bool(results[n].success), results[n].result) for n, rule in enumerate(self.rules)]

    def _word(self, rule: Rule, passed: bool, found: dict[str, Any]) -> Check:
        name, column = f"{self.source.name}: {rule.name}", rule.column.given
        if passed:
            return Check(name, passed, column=column)
        counted = found.get("unexpected_count", found.get("observed_value"))
        count = None if counted is None or counted % 1 else int(counted)
        rows = found.get("partial_unexpected_index_list")
        examples = self.source.examples(rows, rule.column) if rows else rule.examples
        places = f": {', '.join(map(str, examples))}" if examples else ""
        fault = rule.fault.replace("{count}", f"{count or 0:,}")
        message = f"{self.source.name}: {fault}{places}. {rule.advice}".rstrip()
        return Check(name, passed, message, column, count, examples)
