"""The checks on the files, before they are trained on or served from."""

import logging
from dataclasses import replace

from recfunnel.components.data.dataset import Dataset
from recfunnel.flows import inputs
from recfunnel.flows.gates import baseline
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from recfunnel.flows.running import notifications
from recfunnel.validations.data import DataReport, validate_data
from recfunnel.validations.profile import Profile

logger = logging.getLogger(__name__)


def validate(project: Project) -> tuple[Dataset, DataReport]:
    """The report outlives the tables, so it does not hold them."""
    report = validate_data(inputs.on_disk(project, project.config), project.root)
    for note in report.notes:
        logger.warning("  %s", note)
    report.raise_if_failed()
    assert report.dataset, "a report that passed has one"
    return report.dataset, replace(report, dataset=None)


def check_drift(registry: Registry, export: Dataset, *, accept: bool = False) -> Profile:
    """Accepted data is the baseline at once, so that refreshes and a resumed training pass too."""
    profile = baseline.check_data(registry, export, accept=accept)
    if accept and (versions := registry.versions()):
        baseline.keep_baseline(registry, versions[-1].run_id, profile)
    if stalled := baseline.stalled_export(registry):
        logger.warning("  %s", stalled)
    notifications.of_trouble(registry.project, "export", *filter(None, [stalled]))
    return profile
