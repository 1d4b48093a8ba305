"""Conditions on a row, such as `rating >= 4`.

They are parsed as Python but never run as it: only the forms that are matched here have a meaning.
"""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import polars as pl

from recfunnel.components.data.delimited import header_key
from recfunnel.components.data.reading import describe_absence
from recfunnel.components.data.schema import Step
from recfunnel.components.data.source import Source
from recfunnel.components.data.times import parse_times
from recfunnel.components.data.values import flattened, parse_labels, parse_numbers, without_placeholders
from recfunnel.components.errors import UserError

_TOKENS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|[<>!=]=?|\b(?:and|or|not|in)\b""", re.IGNORECASE)
_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{ast.And: operator.and_, ast.Or: operator.or_},
}


def is_condition(setting: str) -> bool:
    """As opposed to the name of a column."""
    return bool(_TOKENS.search(setting))


def names_event_types(condition: str) -> bool:
    """Whether it compares with text, as `type == 'click'` does and `rating >= 4` does not."""
    return any(token[0] in "'\"" for token in _TOKENS.findall(condition))


def evaluate(condition: str, source: Source, time_format: str | None = None, zone: str = "UTC") -> pl.Series:
    """Whether each row meets the condition. Null where that depends on the size of an empty cell."""
    try:
        tree = ast.parse(_TOKENS.sub(_as_python, condition).strip(), mode="eval")
        return _Rows(source, time_format, zone).truth(tree.body)
    except (SyntaxError, RecursionError, MemoryError, OverflowError, ValueError) as error:
        reason = error if type(error) is ValueError else "it is not well formed"
        raise UserError(
            f'{source.name}: cannot use the condition "{condition[:200]}": {reason}. '
            "Conditions look like rating >= 4 and `event type` in ('click', 'buy')."
        ) from error


def keep_rows(source: Source, where: str | None, time_format: str | None = None, zone: str = "UTC") -> Source:
    if where is None:
        return source
    kept = evaluate(where, source, time_format, zone).fill_null(False)
    return source.leave_out(~kept, f'that do not meet "{where}"')


def _as_python(token: re.Match[str]) -> str:
    """Also takes SQL's `=` and `AND`, and `any name` in backticks."""
    text = token[0]
    if text[0] == "`":
        return f"column[{text[1:-1]!r}]"
    return text if text[0] in "'\"" else {"=": "=="}.get(text, text.lower())


@dataclass(frozen=True)
class _Rows:
    source: Source
    time_format: str | None
    zone: str

    def truth(self, node: ast.expr) -> pl.Series:
        match node:
            case ast.BoolOp(op, parts):
                return reduce(_OPERATORS[type(op)], map(self.truth, parts))
            case ast.UnaryOp(ast.Not(), part):
                return ~self.truth(part)
            case ast.Compare(first, ops, others):
                pairs = zip(ops, pairwise([first, *others]), strict=True)
                return reduce(operator.and_, (self._compare(left, op, right) for op, (left, right) in pairs))
            case ast.Call(ast.Attribute(column, "startswith"), [ast.Constant(str(start))], []):
                return self._cells(column).str.starts_with(start).fill_null(False)
        return self._read(node, parse_labels, "true or false")

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> pl.Series:
        match op, right:
            case ast.NotEq(), _:
                return ~self._compare(left, ast.Eq(), right)
            case ast.NotIn(), _:
                return ~self._compare(left, ast.In(), right)
            case ast.In(), ast.Tuple(values) | ast.List(values) if values:
                return reduce(operator.or_, (self._compare(left, ast.Eq(), value) for value in values))
            case ((ast.Eq() | ast.In()), ast.Constant(str(text))):
                return self._cells(left).fill_null("") == text
            case ast.Eq(), ast.Constant(bool(wanted)):
                return self.truth(left).eq_missing(wanted)
            case ((ast.Eq() | ast.In()), _):
                return (self._numbers(left) == self._numbers(right)).fill_null(False)
            case ((ast.Is() | ast.IsNot()), _):
                raise ValueError("an empty cell is tested with == ''")
        if isinstance(right, ast.Constant) and isinstance(right.value, str):
            if parse_numbers(pl.Series([right.value])).count():
                raise ValueError("a number takes no quotation marks")
            times = self._read(left, partial(parse_times, time_format=self.time_format, zone=self.zone), "a time")
            if (moment := parse_times(pl.Series([right.value]), zone=self.zone)[0]) is None:
                raise ValueError(f"'{right.value}' is not a time, so nothing is before or after it")
            compared: pl.Series = _OPERATORS[type(op)](times, moment)
        else:
            compared = _OPERATORS[type(op)](self._numbers(left), self._numbers(right))
        return compared

    def _numbers(self, node: ast.expr) -> pl.Series:
        match node:
            case ast.Constant(int(number) | float(number)):
                return pl.repeat(float(number), self.source.text.height, eager=True)
            case ast.UnaryOp(ast.USub(), part):
                return -self._numbers(part)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                numbers: pl.Series = _OPERATORS[type(op)](self._numbers(left), self._numbers(right))
                return numbers.fill_nan(None)
        return self._read(node, parse_numbers, "a number")

    def _read(self, node: ast.expr, parse: Step, kind: str) -> pl.Series:
        cells = without_placeholders(self._cells(node))
        values = parse(cells)
        if len(faulty := (values.is_null() & cells.is_not_null()).arg_true()):
            raise ValueError(f"'{cells[faulty[0]]}' in {self.source.examples(faulty)[0]} is not {kind}")
        return values

    def _cells(self, node: ast.expr) -> pl.Series:
        match node:
            case ast.Subscript(ast.Name("column"), ast.Constant(str(name))):
                pass
            case ast.Name() | ast.Attribute():
                name = ast.unparse(node)
            case _:
                raise ValueError(f"{ast.unparse(node)[:60]} stands where a column should")
        header = self.source.header
        alike = [name] if name in header else [given for given in header if header_key(given) == header_key(name)]
        if len(alike) != 1:
            raise ValueError(f"{self.source.pattern} {describe_absence(name, header)}")
        return flattened(self.source.text[alike[0]])
