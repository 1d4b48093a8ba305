"""A fault that recurs on every request or poll is logged once a minute."""

import logging
import time

from recfunnel.components.errors import UserError

logger = logging.getLogger("bentoml.recfunnel")  # BentoML shows only its own loggers.

_QUIET_SECONDS = 60
_last: dict[str, float] = {}


def complain(what: str, error: Exception) -> None:
    now = time.monotonic()
    if what not in _last or now - _last[what] > _QUIET_SECONDS:
        _last[what] = now
        logger.error("%s: %s", what, error, exc_info=None if isinstance(error, UserError) else error)
