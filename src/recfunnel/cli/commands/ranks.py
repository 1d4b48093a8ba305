"""Training on several machines."""

from typer import Typer

from recfunnel.api.opening import DEFAULT_CONFIG, open_project
from recfunnel.cli.options import ConfigPath

app = Typer()


@app.command()
def join(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Take part in another machine's trainings, until Ctrl-C."""
    project = open_project(config)
    from recfunnel.flows.ranks.joining import join

    join(project)
