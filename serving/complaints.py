"""A fault that recurs on every request or poll is logged once a minute."""

import logging
import time
import traceback

from recfunnel.components.errors import UserError, without_passwords

logger = logging.getLogger("bentoml.recfunnel")  # BentoML shows only its own loggers.

_QUIET_SECONDS = 60
_last: dict[str, float] = {}


def complain(what: str, error: Exception) -> None:
    now = time.monotonic()
    if what not in _last or now - _last[what] > _QUIET_SECONDS:
        _last[what] = now
        told = str(error) if isinstance(error, UserError) else "".join(traceback.format_exception(error))
        logger.error("%s: %s", what, without_passwords(told))
