"""Running unattended."""

from typing import Annotated

from typer import Option, Typer

from recfunnel.api import running
from recfunnel.api.opening import DEFAULT_CONFIG, open_project
from recfunnel.cli.console import stdout
from recfunnel.cli.options import ConfigPath

app = Typer()


@app.command()
def up(
    port: Annotated[int, Option(min=0, max=65_535, help="Of the service. A port of 0 is any free one.")] = 3000,
    prefect_port: Annotated[int, Option(min=0, max=65_535)] = 4200,
    mlflow_port: Annotated[int, Option(min=0, max=65_535)] = 5000,
    workers: Annotated[int, Option(min=1, max=256, help="Processes of the service.")] = 1,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Run the service, the schedules and the Prefect and MLflow UIs, until Ctrl-C."""
    project = open_project(config)
    from recfunnel.cli.up import up

    up(project, {"service": port, "prefect": prefect_port, "mlflow": mlflow_port}, workers)


@app.command()
def worker(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Run the schedules for the Prefect server of PREFECT_API_URL, until Ctrl-C."""
    project = open_project(config)
    from recfunnel.cli.up import worker

    worker(project)


@app.command()
def refresh(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Bring the live versions' histories, trends and items up to date, without training."""
    if versions := running.refresh(config):
        stdout.print(f"Refreshed version {' and '.join(map(str, versions))}.", style="green")
    else:
        stdout.print("The data has not changed, so there is nothing to refresh.")
