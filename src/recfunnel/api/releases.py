"""Which version is live."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_registry

if TYPE_CHECKING:
    from recfunnel.flows.gates.decisions import Decision
    from recfunnel.flows.gates.status import Status
    from recfunnel.flows.registry import Registry


def status(config: str | Path = DEFAULT_CONFIG) -> Status:
    registry = open_registry(config)
    from recfunnel.flows.gates.status import Status

    return Status.of(registry)


def gate(config: str | Path = DEFAULT_CONFIG, *, at: str | float | None = None) -> list[Decision]:
    """Take one look at the running experiment, and return what it decided. `at` is epoch seconds or ISO 8601."""
    from recfunnel.components.data.times import parse_time

    moment = None if at is None else parse_time(at)
    registry = open_registry(config)
    from recfunnel.flows.catching_up import catch_up
    from recfunnel.flows.gates import promotion

    decisions = promotion.look(registry, moment)
    catch_up(registry)
    return decisions


def promote(version: int, config: str | Path = DEFAULT_CONFIG) -> list[Decision]:
    """Make that version the champion, whatever the gates said, and resume automatic promotion."""
    registry = open_registry(config)
    from recfunnel.flows.gates import overrides

    with _refreshing_a_new_champion(registry):
        return overrides.promote(registry, version)


def rollback(config: str | Path = DEFAULT_CONFIG, *, challenger: bool = False) -> list[Decision]:
    """Restore the previous champion and pause automatic promotion, or only withdraw the `challenger`."""
    registry = open_registry(config)
    from recfunnel.flows.gates import overrides

    with _refreshing_a_new_champion(registry):
        return overrides.roll_back(registry, challenger_only=challenger)


@contextmanager
def _refreshing_a_new_champion(registry: Registry) -> Iterator[None]:
    """Or items that were withdrawn since it was last live would come back."""
    before = registry.lineup()
    yield
    if registry.lineup() != before:
        from recfunnel.flows.catching_up import try_refresh

        try_refresh(registry)
