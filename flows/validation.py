"""The first step of training and of tuning."""

import logging

from recfunnel.components.data.dataset import Dataset
from recfunnel.flows.project import Project
from recfunnel.validations.data import DataReport, validate_data

logger = logging.getLogger(__name__)


def validate(project: Project) -> tuple[Dataset, DataReport]:
    report = validate_data(project.config, project.root)
    for note in report.notes:
        logger.warning("  %s", note)
    report.raise_if_failed()
    assert report.dataset, "a report that passed has one"
    return report.dataset, report
