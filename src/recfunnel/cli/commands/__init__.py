"""The commands. Each imports only what it needs, so that `--help` answers at once."""

from typing import Annotated

from typer import Exit, Option, Typer

from recfunnel.cli.commands import answers, data, demo, insight, ranks, releases, report, running, training

app = Typer(
    help="Turn a click log into a served three-stage recommender.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (demo, data, training, answers, running, ranks, releases, insight, report):
    app.add_typer(group.app)


def _show_release(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"recfunnel {metadata.version('recfunnel')}")
        raise Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_show_release, help="Show recfunnel's release and exit.")] = False,
) -> None:
    pass
