"""The one error that is shown without a traceback."""

import re


class UserError(Exception):
    """Something the user can put right. The message says what and how."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


def without_passwords(text: str) -> str:
    """Libraries quote whole addresses in their errors."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
