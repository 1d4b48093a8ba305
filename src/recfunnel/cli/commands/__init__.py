"""The commands. Each imports only what it needs, so that `--help` answers at once."""

from typer import Typer

from recfunnel.cli.commands import answers, data, demo, insight, ranks, releases, report, running, training

app = Typer(
    help="Turn a click log into a served three-stage recommender.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (demo, data, training, answers, running, ranks, releases, insight, report):
    app.add_typer(group.app)
