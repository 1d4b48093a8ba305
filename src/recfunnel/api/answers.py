"""Asking a version."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_registry

if TYPE_CHECKING:
    from recfunnel.components.funnel import Funnel


def load(config: str | Path = DEFAULT_CONFIG, version: int | None = None) -> Funnel:
    """The funnel of that version, or else of the champion."""
    registry = open_registry(config)
    bundle = registry.bundle_folder(registry.get(version))
    from recfunnel.components.funnel import Funnel

    return Funnel.load(bundle)
