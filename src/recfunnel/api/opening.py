"""Finds a project, its registry and its service."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.components.errors import UserError

if TYPE_CHECKING:
    import httpx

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


def open_service(url: str) -> httpx.Client:
    """It sends the environment's key, and never through a proxy."""
    import httpx

    from recfunnel.serving.access import KEY_VARIABLE

    headers = {"Authorization": f"Bearer {key}"} if (key := os.environ.get(KEY_VARIABLE)) else {}
    try:
        return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)
    except httpx.InvalidURL as error:
        raise UserError(f"{url} is not an address: {error}") from error
