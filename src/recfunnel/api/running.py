"""Keeping the live versions fresh."""

from pathlib import Path

from recfunnel.api.opening import DEFAULT_CONFIG, open_project


def refresh(config: str | Path = DEFAULT_CONFIG) -> list[int]:
    """Give the champion and the challenger today's data, and return those for which it had changed."""
    project = open_project(config)
    from recfunnel.flows.refresh import refresh

    return refresh(project)
