"""Whether a project's files are fit to train on."""

from pathlib import Path

from recfunnel.components.config import Config
from recfunnel.components.data.loading import Sources
from recfunnel.components.errors import UserError
from recfunnel.validations.data.report import Check, DataReport, summarise, take_notes

__all__ = ["Check", "DataReport", "validate_data"]


def validate_data(config: Config, root: Path) -> DataReport:
    """Read the files of the project in `root` and run the suites that its config calls for."""
    # Great Expectations takes seconds to import, and reading a report does not need it.
    from recfunnel.validations.data import suites

    try:
        sources = Sources.read(config, root)
    except UserError as error:
        return DataReport((Check("the files can be read", passed=False, message=str(error)),))

    checks: list[Check] = []
    # Each round assumes the one before it, so that one fault is not reported as several.
    for build in (suites.columns_exist, suites.values_are_valid, suites.log_can_teach):
        checks += [check for suite in build(sources, config.checks) for check in suite.run()]
        if not (passed := all(check.passed for check in checks)):
            break
    return DataReport(
        tuple(checks),
        summarise(sources.events),
        left_out=tuple(rows for source in sources.all() for rows in source.left_out),
        notes=tuple(take_notes(sources)),
        dataset=sources.dataset() if passed else None,
    )
