"""The simulated shop."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from recfunnel.api import simulation
from recfunnel.api.opening import DEFAULT_CONFIG, open_project, open_registry
from recfunnel.cli.commands.releases import show_decisions
from recfunnel.cli.console import stdout
from recfunnel.cli.options import ConfigPath

if TYPE_CHECKING:
    from recfunnel.flows.simulation import SimulatedDay

app = Typer()


@app.command()
def demo(folder: Annotated[Path, Argument(help="Left as a usable project.")] = Path("demo")) -> None:
    """Train and serve a simulated shop, and watch the live gate judge two challengers."""
    from recfunnel.cli.demo import run_demo

    run_demo(folder)


@app.command()
def simulate(
    days: Annotated[int, Option(min=1, help="Simulated days, from where the last ones ended.")] = 7,
    visits: Annotated[
        int | None, Option(min=1, max=simulation.MAX_DAILY_VISITS, help="In a day.", show_default="as in its log")
    ] = None,
    url: Annotated[str | None, Option(help="This project's service.", show_default="start one")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Send a simulated shop's users to the service, on a fast clock."""
    from recfunnel.cli.service import running_service
    from recfunnel.components.simulator import Shop

    Shop.of_project(open_project(config).root)  # Refused before a service is started.
    with ExitStack() as stack:
        url = url or str(stack.enter_context(running_service(open_registry(config))).base_url)
        simulation.simulate(url, config, days=days, daily_visits=visits, on_day=show_day)


def show_day(day: SimulatedDay) -> None:
    parts = [
        f"v{number}: {each.click_rate:5.1%} clicked in {each.visits:>3,} visits"
        for number, each in day.versions.items()
    ]
    if day.lift:
        parts.append(f"lift {day.lift}")
    stdout.print(f"{day.date:%d %b}  {'   '.join(parts) or 'no visits'}")
    show_decisions(day.decisions)
