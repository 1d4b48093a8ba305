"""Traffic from the simulated shop."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_registry, open_service
from recfunnel.components.errors import UserError

if TYPE_CHECKING:
    from recfunnel.flows.simulation import SimulatedDay

MAX_DAILY_VISITS = 1_000_000


def simulate(
    url: str,
    config: str | Path = DEFAULT_CONFIG,
    *,
    days: int = 7,
    daily_visits: int | None = None,
    on_day: Callable[[SimulatedDay], None] = lambda _: None,
) -> list[SimulatedDay]:
    """Send the next `days` of a simulated shop's traffic to its service at `url`, with the gate's looks among it."""
    if daily_visits is not None and not 1 <= daily_visits <= MAX_DAILY_VISITS:
        raise UserError(f"A day has from 1 to {MAX_DAILY_VISITS:,} visits.")
    registry = open_registry(config)
    from recfunnel.flows.simulation import Simulation

    with open_service(url) as service:
        simulation, lived = Simulation(registry, service, daily_visits), []
        for _ in range(days):
            lived.append(simulation.day())
            on_day(lived[-1])
    return lived
