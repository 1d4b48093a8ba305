"""The one error that is shown without a traceback, and what its messages share."""

import difflib
import re
from collections.abc import Iterable


class UserError(Exception):
    """Something the user can put right. The message says what and how."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class Outage(UserError):
    """A store or a server did not answer, which says nothing of a model, the data or the settings."""


def without_passwords(text: str) -> str:
    """Libraries quote whole addresses in their errors."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def nearest(name: str, known: Iterable[str]) -> str:
    """The one to suggest for a misspelt name."""
    return difflib.get_close_matches(name, known, n=1, cutoff=0)[0]


def require_format(stored: str, found: int, latest: int) -> None:
    """Every earlier format can be opened, which tests/workspaces/ proves."""
    if found > latest:
        raise UserError(
            f"{stored} was written by a later recfunnel, in format {found}, and this one reads up to {latest}. "
            "Upgrade recfunnel."
        )
