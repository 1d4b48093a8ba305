"""Which version is live."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_registry

if TYPE_CHECKING:
    from recfunnel.flows.registry import Status


def status(config: str | Path = DEFAULT_CONFIG) -> Status:
    return open_registry(config).status()


def promote(version: int, config: str | Path = DEFAULT_CONFIG) -> None:
    """Make that version the champion."""
    open_registry(config).promote(version, "by hand")


def rollback(config: str | Path = DEFAULT_CONFIG) -> int:
    """Restore the previous champion, and return its number."""
    return open_registry(config).roll_back("by hand")
