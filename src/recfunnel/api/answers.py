"""Asking a version."""

from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_registry

if TYPE_CHECKING:
    from recfunnel.components.funnel import Funnel
    from recfunnel.serving.bulk import Bulk


def load(config: str | Path = DEFAULT_CONFIG, version: int | None = None) -> Funnel:
    """The funnel of that version, or else of the champion. It follows the event log, as the service does."""
    registry = open_registry(config)
    bundle = registry.bundle_folder(registry.get(version))
    from recfunnel.components.funnel import Funnel
    from recfunnel.components.log.store import EventLog

    return Funnel.load(bundle, EventLog(registry.project.log_url))


def load_bulk(config: str | Path, version: int | None) -> Bulk:
    """What `load` gives, for tables of any size, on the config's workers."""
    registry = open_registry(config)
    bundle = registry.bundle_folder(registry.get(version))
    from recfunnel.components.log.store import EventLog
    from recfunnel.flows.cluster import workers_of
    from recfunnel.serving.bulk import Bulk

    return Bulk(bundle, EventLog(registry.project.log_url), lambda: workers_of(registry.project))
