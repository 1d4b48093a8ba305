"""Brings the live versions up to date with the data. It trains nothing, registers nothing and moves no alias."""

import logging
import shutil
import time
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from recfunnel.components.bundle import Bundle
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.refresh import refreshed
from recfunnel.flows import pruning
from recfunnel.flows.claims import claim
from recfunnel.flows.dataset import with_log
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry, Version
from recfunnel.flows.validation import check_drift, validate
from recfunnel.serving.lineup import CHALLENGER, NAME, REFRESH_TAG, WEIGHTS

logger = logging.getLogger(__name__)


def refresh(project: Project) -> list[int]:
    """Returns the versions that had other data. Both arms change together, so that neither has an advantage."""
    registry = Registry(project)
    claim(registry)
    with project.lock("refresh") as lock:
        live = {registry.get(), registry.aliased(CHALLENGER)}
        export, _ = validate(project)
        check_drift(registry, export)
        dataset = with_log(project, export)
        del export
        fingerprint = dataset.fingerprint()
        name = pruning.refresh_name(time.time(), fingerprint)
        behind = [version for version in live if version and registry.data_of(version).fingerprint != fingerprint]
        for version in behind:
            logger.info("Refresh version %d", version.number)
            _write(registry, version, dataset, name)
        lock.confirm()
        for version in behind:
            registry.client.set_registered_model_tag(NAME, REFRESH_TAG.format(version=version.number), name)
        pruning.prune(registry)
    return sorted(version.number for version in behind)


def _write(registry: Registry, version: Version, dataset: Dataset, name: str) -> None:
    original = registry.original_folder(version)
    bundle = refreshed(Bundle.load(original), dataset)
    artifacts = registry.client.get_run(version.run_id).info.artifact_uri
    if artifacts.startswith(("file:", "/")):
        folder = Path(url2pathname(urlparse(artifacts).path), name)
        if not folder.exists():  # A run that was registered twice has two versions, and one place for both.
            bundle.save(folder, weights_from=original)
    else:
        folder = registry.project.folder("refresh") / "bundle"
        shutil.rmtree(folder, ignore_errors=True)  # What a kill or a failed upload left.
        bundle.save(folder, weights_from=original)
        for weights in folder.glob(WEIGHTS):  # Whoever fetches it links the original's.
            weights.unlink()
        registry.client.log_artifacts(version.run_id, str(folder), name)
        shutil.rmtree(folder)
