"""What tells one version from another, and what makes it ready to serve."""

import hashlib

from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset
from recfunnel.flows.registry import CHAMPION, Registry, Version
from recfunnel.serving import packaging


def fingerprint_of(dataset: Dataset, config: Config) -> str:
    """Equal for trainings that would give the same model: the same data, settings and library code."""
    digest = hashlib.sha256(f"{dataset.fingerprint()}{config.model_dump_json()}".encode())
    for source in sorted((packaging.PACKAGE / "components").rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def build_bento(registry: Registry, version: Version) -> None:
    home, tag = registry.project.bentoml_home, _bento_tag(version)
    if not packaging.is_built(tag, home):
        packaging.build(registry.bundle_folder(version), version.number, tag, home)
    registry.record_bento(version, tag)


def is_finished(registry: Registry, version: Version) -> bool:
    """False if the flow stopped after registering the version, or its Bento is gone."""
    has_bento = version.bento is not None and packaging.is_built(version.bento, registry.project.bentoml_home)
    return has_bento and registry.aliased(CHAMPION) is not None


def _bento_tag(version: Version) -> str:
    """The run's id keeps apart the Bentos of projects that share a BENTOML_HOME.

    The name must not be importable: `bentoml serve` tries a tag as a module first, and `recfunnel` would
    load the installed package in place of the Bento's own.
    """
    return f"recfunnel-service:v{version.number}-{version.run_id[:8]}"
