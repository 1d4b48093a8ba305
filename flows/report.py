"""A version's report. Its figures stay with the MLflow run, so it can be drawn again with a newer verdict."""

from __future__ import annotations  # Prefect evaluates those of a step, and `Job` is not imported.

import logging
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.components.errors import UserError
from recfunnel.components.report import page
from recfunnel.components.report.contents import Check, Curve, Data, Predecessor, Report, Role, Ruling
from recfunnel.components.report.figures import Figures
from recfunnel.flows.gates import gate
from recfunnel.flows.gates.decisions import champions
from recfunnel.flows.gates.standing import Standing
from recfunnel.flows.outcome import Outcome
from recfunnel.flows.registry import Registry, Version

if TYPE_CHECKING:
    from recfunnel.components.job import Job

logger = logging.getLogger(__name__)

FIGURES = "report.json"
PAGE = "report.html"
_CURVES = ("loss", "validation", "kept")


def write_report(registry: Registry, version: Version, job: Job) -> None:
    """For the training flow, once the gates have spoken. The version stands whatever goes wrong here."""
    try:
        registry.keep(version.run_id, FIGURES, _measure(job))
        report = read_report(registry, version.number)
        registry.client.log_text(version.run_id, page.as_html(report), PAGE)
        _summarise(report, key=f"report-{registry.project.digest}")
    except Exception as error:
        logger.warning(
            "  The report of version %d failed, which does not affect the version: %r", version.number, error
        )


def save_report(registry: Registry, number: int | None, out: Path | None) -> Path:
    report = read_report(registry, number)
    out = out or Path(f"report-v{report.version}.html")
    try:
        out.write_text(page.as_html(report), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from error
    return out


def read_report(registry: Registry, number: int | None = None) -> Report:
    """Of that version, or else of the champion, or of the newest version while there is no champion."""
    standing = Standing.read(registry)
    newest = max((version.number for version in registry.versions()), default=None)
    version = registry.get(number if number is not None else standing.champion or newest)
    figures, data = (
        registry.kept(version.run_id, FIGURES, Figures),
        registry.kept(version.run_id, "validation.json", Data),
    )
    if not (figures and data):
        raise UserError(f"Version {version.number} has no report: its training did not get to measure one.")
    stored = filter(None, map(version.tags.get, (gate.RELEASE_TAG, gate.OFFLINE_TAG)))
    findings = [finding for each in stored for finding in gate.Checked.model_validate_json(each).findings]
    return Report(
        project=registry.project.root.name,
        version=version.number,
        role=_role(version, standing),
        verdict=_verdict(registry, version),
        rulings=[Ruling(**decision.model_dump()) for decision in version.decisions],
        checks=[Check(**finding.model_dump()) for finding in findings],
        predecessor=_predecessor(registry, version),
        figures=figures,
        curves=_curves(registry, version),
        data=data,
        as_of=datetime.now(UTC),
    )


def _measure(job: Job) -> Figures:
    from recfunnel.components.report.measuring import measure  # Only this needs torch.

    return measure(job)


def _summarise(report: Report, key: str) -> None:
    from prefect.artifacts import create_markdown_artifact

    create_markdown_artifact(page.as_markdown(report), key, f"The report of version {report.version}")


def _verdict(registry: Registry, version: Version) -> str:
    if version.pruned:
        return f"Version {version.number} cannot serve any more: its files were deleted to save space."
    return Outcome.of(registry, version, is_new=False).summary


def _role(version: Version, standing: Standing) -> Role:
    roles: dict[int | None, Role] = {
        standing.waiting: "waiting",
        standing.challenger: "on trial",
        standing.champion: "serving",
    }
    ends: dict[str, Role] = {"rejected": "rejected", "rolled_back": "rolled back"}
    last = version.decisions[-1].decision if version.decided else ""
    return roles.get(version.number) or ends.get(last, "not serving")


def _predecessor(registry: Registry, version: Version) -> Predecessor | None:
    """The champion of the moment at which the offline gate last judged the version, or of now if it has not."""
    judged = [each.at for each in version.decisions if each.by in ("release checks", "offline gate")]
    moment = max(judged) if judged else min((each.at for each in version.decisions), default=math.inf)
    if not (line := champions([each for each in registry.decisions() if each.at < moment])):
        return None
    return Predecessor(version=line[-1], figures=registry.kept(registry.get(line[-1]).run_id, FIGURES, Figures))


def _curves(registry: Registry, version: Version) -> dict[str, Curve]:
    def curve(name: str) -> Curve:
        history = sorted(registry.client.get_metric_history(version.run_id, name), key=lambda point: point.timestamp)
        points: Curve = {}
        for point in history:
            # A step that was run again after a kill began its curve anew.
            points = {step: value for step, value in points.items() if step < point.step} | {point.step: point.value}
        return points

    names = registry.client.get_run(version.run_id).data.metrics
    return {name: curve(name) for name in names if name.rpartition("/")[2] in _CURVES}
