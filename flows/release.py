"""What tells one version from another, and what makes it ready to serve."""

import hashlib
import json
from typing import Any

from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.flows.registry import Registry, Version
from recfunnel.serving import packaging

_APART_FROM_BUNDLES: dict[str, Any] = {
    **dict.fromkeys(("checks", "drift", "gates", "schedules", "storage", "dask", "compute"), True),
    **{source: {"path"} for source in ("events", "users", "items")},
    "log": {"url"},
}


def shaping_settings(config: Config) -> dict[str, Any]:
    """Those that make a bundle what it is."""
    return config.model_dump(mode="json", exclude=_APART_FROM_BUNDLES)


def fingerprint_of(dataset: Dataset, config: Config) -> str:
    """Equal for trainings that would give the same model: the same data, settings and library code."""
    digest = hashlib.sha256(f"{dataset.fingerprint()}{json.dumps(shaping_settings(config))}".encode())
    for source in sorted((packaging.PACKAGE / "components").rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def build_bento(registry: Registry, version: Version) -> None:
    home, tag = registry.project.bentoml_home, bento_tag(version)
    if not packaging.is_built(tag, home):
        packaging.build(registry.bundle_folder(version), version.number, tag, home, registry.project.digest)
    registry.tag(version, "bento", tag)


def bento_tag(version: Version) -> str:
    """The run's id keeps apart the Bentos of projects that share a BENTOML_HOME.

    The name must not be importable: `bentoml serve` tries a tag as a module first, and `recfunnel` would
    load the installed package in place of the Bento's own.
    """
    return f"recfunnel-service:v{version.number}-{version.run_id[:8]}"
