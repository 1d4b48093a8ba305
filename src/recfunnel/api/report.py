"""The report of a version."""

from pathlib import Path

from recfunnel.api.opening import DEFAULT_CONFIG, open_registry


def report(config: str | Path = DEFAULT_CONFIG, *, version: int | None = None, out: str | Path | None = None) -> Path:
    """Write the champion's report, or that version's, as one HTML file with the gates' newest verdict.

    Returns the file, which is `out` or else `report-v<version>.html` in the current folder.
    """
    registry = open_registry(config)
    from recfunnel.flows.report import save_report

    return save_report(registry, version, None if out is None else Path(out))
