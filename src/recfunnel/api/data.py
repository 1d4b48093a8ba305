"""The user's files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_project

if TYPE_CHECKING:
    from recfunnel.validations.data import DataReport


def validate(config: str | Path = DEFAULT_CONFIG) -> DataReport:
    """Check the data. The report says whether it passed."""
    project = open_project(config)
    from recfunnel.validations.data import validate_data

    return validate_data(project.config, project.root)
