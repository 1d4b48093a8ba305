"""A config in the making."""

import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from recfunnel.components.config import Config

NONE = "none"
"""What a hint says to mean that the log has no such column."""

_HEADING = "# Written by `recfunnel init`. Paths are relative to this file. docs/config.md lists every key."
_WIDTH = 110
_COMMENT_COLUMN = 30
_PER_LINE = 4


@dataclass(frozen=True)
class Hints:
    """What the user says of the log, which is never overruled."""

    user: str | None = None
    item: str | None = None
    time: str | None = None
    time_format: str | None = None
    label: str | None = None
    columns: tuple[str, ...] = ()
    encoding: str | None = None


@dataclass
class Section:
    """Settings with their reasons, and the columns that were left out, by reason."""

    values: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def set(self, key: str, value: object, reason: str = "") -> None:
        self.values[key], self.reasons[key] = value, reason

    def remark(self, sentence: str) -> None:
        self.remarks.append(sentence)

    def leave_out(self, column: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(column)

    def lines(self) -> list[str]:
        lines = []
        for key, value in self.values.items():
            setting, reason = _setting(key, value), self.reasons[key]
            beside = f"{setting:<{_COMMENT_COLUMN}}  # {_printable(reason)}" if reason else setting
            lines += [beside] if len(beside) <= _WIDTH else [*_comment(reason), setting]
        omissions = [f"Left out, {reason}: {', '.join(names)}" for reason, names in self.left_out.items()]
        return lines + [line for remark in self.remarks + omissions for line in _comment(remark)]


class Draft(defaultdict[str, Section]):
    def __init__(self) -> None:
        super().__init__(Section)

    def toml(self) -> str:
        blocks = ["\n".join([f"[{name}]", *section.lines()]) for name, section in self.items() if section.values]
        return "\n\n".join([_HEADING, *blocks]) + "\n"

    def config(self) -> Config:
        return Config.model_validate(tomlkit.loads(self.toml()).unwrap())


def _setting(key: str, value: Any) -> str:
    line = f"{key} = {tomlkit.item(value).as_string()}"
    if len(line) <= _WIDTH or not isinstance(value, list):
        return line
    rows = (tomlkit.item(value[start : start + _PER_LINE]).as_string() for start in range(0, len(value), _PER_LINE))
    return "\n".join([f"{key} = [", *(f"    {row[1:-1]}," for row in rows), "]"])


def _comment(text: str) -> list[str]:
    return textwrap.wrap(_printable(text), _WIDTH, initial_indent="# ", subsequent_indent="#   ")


def _printable(text: str) -> str:
    """Comments quote the user's columns and values, which must not end the line."""
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)
