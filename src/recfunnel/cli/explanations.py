"""Explanations, for a terminal or a file."""

import logging
from pathlib import Path

from rich.text import Text

from recfunnel.cli import display
from recfunnel.cli.console import stdout
from recfunnel.components.errors import UserError
from recfunnel.components.explanation.grid import Grid
from recfunnel.components.explanation.picture import heat_map_svg, panels, printable, shade
from recfunnel.components.explanation.results import CohortExplanation, Explanation, Part, Step

logger = logging.getLogger(__name__)

_PARTS_SHOWN = 8
_CLICKS_SHOWN = 5
_ROWS_SHOWN, _COLUMNS_SHOWN = 12, 6


def show(found: Explanation | CohortExplanation) -> None:
    stdout.print(printable(_title(found)), style="bold")
    if isinstance(found, Explanation):
        _show_one(found)
    else:
        stdout.print(*_notes(found), "", sep="\n")
        for caption, grid in panels(found.parts).items():
            _show_grid(caption, grid)


def draw(found: Explanation | CohortExplanation, path: Path) -> None:
    if not found.parts:
        raise UserError("An unknown item has no score to draw.")
    try:
        path.write_text(heat_map_svg(found.parts, _title(found), _notes(found)), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    logger.info("Wrote %s", path)


def _title(found: Explanation | CohortExplanation) -> str:
    if isinstance(found, CohortExplanation):
        return f"{found.size:,} {found.cohort}"
    user = f"{found.user_id}{', a new user' * found.new_user}" if found.user_id else "an anonymous visitor"
    return f"{_named(found.item_id, found.title)} for {user}"


def _notes(found: Explanation | CohortExplanation) -> list[str]:
    if isinstance(found, Explanation):
        return [f"Recall's factorization machine scores it {found.score:.2f}, the sum of these parts."]
    return [
        f"Recall's factorization machine gives them {found.score:.2f} on average,",
        f"and {found.reference} {found.reference_score:.2f}. The cells split the gap.",
    ]


def _show_one(found: Explanation) -> None:
    stdout.print(printable(f"{found.fate.outcome.replace('_', ' ').capitalize()}. {found.fate.reason}"))
    if not found.parts:
        return
    stages = display.table("stage", "", numeric=["rank", "of", "kept", "score"])
    for step in found.fate.stages:
        rank = f"{step.rank:,}" if step.rank else "-"
        figures = rank, f"{step.of:,}", f"{step.kept:,}", f"{step.score:.2f}"
        stages.add_row(step.stage, _result(step), *figures, style=None if step.reached else "dim")
    stdout.print(stages)
    stdout.print(*_notes(found))
    _show_parts(found.parts, found.features)
    if found.clicks:
        clicks = display.table("past click", numeric=["adds"])
        for click in found.clicks[:_CLICKS_SHOWN]:
            clicks.add_row(printable(_named(click.item_id, click.title)), f"{click.value:+z.2f}")
        stdout.print(clicks)


def _show_parts(parts: list[Part], features: dict[str, str | None]) -> None:
    table, rest = display.table("field", "with", numeric=["adds"]), parts[_PARTS_SHOWN:]
    for part in parts[:_PARTS_SHOWN]:
        first, second, *_ = *(printable(_named(name, features.get(name))) for name in part.fields), ""
        table.add_row(first, second, f"{part.value:+z.2f}")
    if rest:
        table.add_row(f"{len(rest):,} more", "", f"{sum(part.value for part in rest):+z.2f}", style="dim")
    stdout.print(table)


def _show_grid(caption: str, grid: Grid) -> None:
    def shaded(value: float | None) -> Text:
        fill, ink = shade(value or 0.0, grid.largest)
        return Text() if value is None else Text(grid.written(value), f"{ink} on {fill}")

    table = display.table("", numeric=[printable(name.removeprefix("item.")) for name in grid.columns[:_COLUMNS_SHOWN]])
    for name, cells in zip(grid.rows[:_ROWS_SHOWN], grid.cells, strict=False):
        table.add_row(printable(name), *map(shaded, cells[:_COLUMNS_SHOWN]))
    is_cut = len(grid.rows) > _ROWS_SHOWN or len(grid.columns) > _COLUMNS_SHOWN
    stdout.print(caption + " (the strongest; --heat-map draws all)" * is_cut, style="bold")
    stdout.print(table)


def _result(step: Step) -> str:
    return "passed" if step.passed else "dropped" if step.reached else "not reached"


def _named(name: str, detail: str | None) -> str:
    return f"{name} ({detail})" if detail else name
