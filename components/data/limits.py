"""The sizes that are refused. Within them, every row and every feature has a number of 32 bits."""

from recfunnel.components.errors import UserError

MAX_ROWS = dict.fromkeys(["events", "clicks", "batch"], 200_000_000) | {"users": 50_000_000, "items": 20_000_000}
MAX_COLUMNS = 2000
MAX_WHOLE_TEXT = 2 * 10**9  # Characters, of the formats that cannot be read a block at a time.


def check_rows(table: str, count: int, origin: str) -> None:
    if count > MAX_ROWS[table]:
        raise UserError(
            f"There are over {MAX_ROWS[table]:,} rows in {origin}, which is the limit for the {table}. "
            "Give a smaller part, such as the recent one."
        )


def check_columns(count: int) -> None:
    """A fault is a ValueError, as are others of one file."""
    if count > MAX_COLUMNS:
        raise ValueError(f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}")
