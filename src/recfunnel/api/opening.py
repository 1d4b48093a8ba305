"""Finds a project and its registry."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recfunnel.flows.project import Project
    from recfunnel.flows.registry import Registry

DEFAULT_CONFIG = Path("recfunnel.toml")


def open_project(config: str | Path) -> Project:
    from recfunnel.flows.project import Project

    return Project.open(config)


def open_registry(config: str | Path) -> Registry:
    project = open_project(config)
    from recfunnel.flows.registry import Registry

    return Registry(project)
