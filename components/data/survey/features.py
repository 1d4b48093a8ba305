"""Which columns of the users' or the items' table are features, and of what kind."""

from collections import Counter

import polars as pl

from recfunnel.components.columns import ITEM, USER
from recfunnel.components.data.delimited import header_key, split_type
from recfunnel.components.data.ids import without_decimals
from recfunnel.components.data.source import Source
from recfunnel.components.data.survey import names
from recfunnel.components.data.survey.draft import Section
from recfunnel.components.data.values import (
    all_match,
    are_bracketed,
    flattened,
    parse_lists,
    parse_numbers,
    without_placeholders,
)
from recfunnel.components.errors import UserError

_KINDS = ("categorical", "numeric", "lists")
_SEPARATORS = "|,;"
_MONEY = r"^(\p{Sc}\s?[\d.,]+|[\d.,]+\s?\p{Sc})$"
_MOSTLY = 0.9
_MIN_SHARED = 0.2
_MAX_ENTRY_LENGTH = 30


def choose_features(table: Source, section: Section, log: Source, role: str) -> None:
    """`role` is "user" or "item"."""
    ours = USER if role == "user" else ITEM
    key = _find_key(table, log.column(ours).given, log.typed[ours])
    if header_key(key) != header_key(log.column(ours).given):
        section.set("key", names.plain(key), f"holds the log's {role} ids")
    columns = [table.text[name] for name in table.header if name != key and names.plain(name) != ours]
    separators = Counter(filter(None, map(_separator, columns)))
    separator = max(separators, key=separators.__getitem__, default=None)
    kinds: dict[str, list[str]] = {kind: [] for kind in _KINDS}
    for cells in columns:
        if (verdict := _judge(cells, separator, role)) in kinds:
            kinds[verdict].append(names.plain(cells.name))
        else:
            section.leave_out(names.plain(cells.name), verdict)
    for kind, chosen in kinds.items():
        if chosen:
            section.set(kind, chosen)
    if separator and kinds["lists"]:
        section.set("list_separator", separator)
    if role == "item" and section.left_out:
        section.remark("Columns that are not features are still kept for display and filters.")


def _find_key(table: Source, logged_name: str, logged_ids: pl.Series) -> str:
    """The column with the log's name for the id, or else the one that holds most of the log's ids."""
    if same := [name for name in table.header if header_key(name) == header_key(logged_name)]:
        return same[0]
    ids = logged_ids.drop_nulls().unique()

    def merit(name: str) -> tuple[bool, bool, int]:
        [cells] = without_decimals([flattened(table.text[name])])
        held = int(ids.is_in(cells.implode()).sum())
        return held > 0 and 2 * cells.n_unique() > len(cells), names.has_word(name, "id|sku|code|key"), held

    key = max(table.header, key=merit)
    if not merit(key)[0]:
        raise UserError(
            f"No column of {table.pattern} holds the ids in the log's '{logged_name}', such as "
            f"{logged_ids.first(ignore_nulls=True)!r}. Its columns are: {', '.join(table.header)[:500]}."
        )
    if key in ids:
        raise UserError(f"{table.pattern} begins with the id '{key}'. Give it a header row with its columns' names.")
    return key


def _judge(cells: pl.Series, separator: str | None, role: str) -> str:
    """The kind of feature, or the reason why it is none."""
    name, declared = split_type(cells.name)
    text = flattened(cells).drop_nulls()
    if text.is_empty() or flattened(cells).n_unique() <= 1:
        return "as the same in every row"
    if names.is_blank(name):
        return "as unnamed"
    if role == "user" and names.has_word(name, names.PERSONAL):
        return "as personal details"
    if names.has_word(name, names.TALLY):
        return "as tallies that may count the very clicks to be predicted"
    if names.has_word(name, names.PROSE) or declared == "float_seq":
        return "as text"
    if _holds_lists(cells) or (separator and _separator(cells) == separator):
        return "lists"
    written = without_placeholders(text).drop_nulls()
    numbers = parse_numbers(written).count()
    is_code = declared == "token" or names.has_word(name, names.CODE) or written.str.contains(r"^0\d").any()
    if not is_code and numbers == len(written) and written.n_unique() > 2:
        return "numeric"
    if not is_code and (_MOSTLY * len(written) < numbers < len(written) or all_match(written, _MONEY)):
        return f"as numbers that cannot all be read, such as {written.filter(parse_numbers(written).is_null())[0]!r}"
    if all_match(text, names.DATE):
        return "as dates"
    return "categorical" if text.is_duplicated().sum() >= _MIN_SHARED * len(text) else "as their values seldom repeat"


def _holds_lists(cells: pl.Series) -> bool:
    return cells.dtype == pl.List or 2 * are_bracketed(cells).sum() > cells.count()


def _separator(cells: pl.Series) -> str | None:
    """The mark that cuts the cells into short entries that recur in different cells."""
    name, declared = split_type(cells.name)
    if _holds_lists(cells) or names.has_word(name, names.PROSE):
        return None
    values = without_placeholders(cells).drop_nulls().unique()
    if declared != "token_seq" and not names.has_word(name, names.LIST) and not parse_numbers(values).has_nulls():
        return None  # Its commas are decimal marks.
    for separator in _SEPARATORS + " " * (declared == "token_seq"):
        if values.str.contains(separator, literal=True).any():
            entries = parse_lists(values, separator).explode().drop_nulls()
            recur = entries.is_duplicated().sum() >= _MIN_SHARED * len(entries) or names.has_word(name, names.LIST)
            if recur and entries.str.len_chars().sum() <= _MAX_ENTRY_LENGTH * len(entries):
                return separator
    return None
