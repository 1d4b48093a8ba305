"""Seeing what a version does, and why."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from recfunnel.api import insight
from recfunnel.api.opening import DEFAULT_CONFIG
from recfunnel.cli.options import AsJson, At, ConfigPath, ModelVersion
from recfunnel.components.errors import UserError
from recfunnel.components.explanation.results import CohortExplanation, CohortKind, Explanation
from recfunnel.components.request import Request

app = Typer()


@app.command()
def explain(
    user: Annotated[str | None, Option(help="Leave out for an anonymous visitor.")] = None,
    item: Annotated[str | None, Option(help="Any item, recommended or not.")] = None,
    context: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="The request's context.")] = None,
    exclude: Annotated[Literal["clicked", "shown", "none"] | None, Option(show_default="the config's")] = None,
    at: At = None,
    cohort: Annotated[CohortKind | None, Option(help="Average over these events, in place of --item.")] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Filters the items. In a cohort it may also name a column of the users."),
    ] = None,
    n: Annotated[int, Option("-n", min=1, max=1000, help="The length of the list.")] = 20,
    heat_map: Annotated[Path | None, Option(help="An SVG file to draw the parts in.")] = None,
    as_json: AsJson = False,
    version: ModelVersion = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Say why an item is recommended, or why not. Or show what sets a cohort apart."""
    from recfunnel.cli import explanations
    from recfunnel.components.data.times import parse_time

    if heat_map and heat_map.suffix.lower() != ".svg":
        raise UserError(f"The heat map is an SVG file, so name it such as {heat_map.stem or 'heat'}.svg.")
    conditions = _assignments(where, "--where")
    found: Explanation | CohortExplanation
    if item is not None and not cohort:
        given = {name: values[-1] for name, values in _assignments(context, "--context").items()}
        request = Request(user or None, given, None if at is None else parse_time(at), conditions)
        found = insight.explain(request, item, config, n=n, exclude=exclude, version=version)
    elif (cohort or where) and item is None and not (user or context or exclude or at):
        found = insight.explain_cohort(cohort or "clicks", config, where=conditions, n=n, version=version)
    else:
        raise UserError("Give --item, with --user unless the visitor is anonymous; or else give --cohort alone.")

    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        explanations.show(found)
    if heat_map:
        explanations.draw(found, heat_map)


def _assignments(given: list[str] | None, option: str) -> dict[str, list[str]]:
    """A column that is named again gains a value."""
    values: dict[str, list[str]] = {}
    for each in given or ():
        name, is_assignment, value = each.partition("=")
        if not is_assignment:
            raise UserError(f"{option} takes COLUMN=VALUE, not '{each}'.")
        values.setdefault(name, []).append(value)
    return values
