"""Deletes the files that nothing will serve again. Versions, runs and decisions stay in MLflow."""

import logging
import time

from mlflow.store.artifact.artifact_repo import ArtifactRepository

from recfunnel.flows.registry import Registry, Version
from recfunnel.flows.release import bento_tag
from recfunnel.serving import packaging
from recfunnel.serving.lineup import NAME, REFRESH_TAG

logger = logging.getLogger(__name__)

REFRESHES = "refreshes"
"""The folder of them among a run's artifacts."""

_GRACE_SECONDS = 15 * 60


def refresh_name(written_at: float, fingerprint: str = "") -> str:
    """Names sort by time."""
    return f"{REFRESHES}/{int(written_at * 1000):015}-{fingerprint}"


def prune(registry: Registry) -> None:
    """Keeps the newest versions, and those that are live or may be needed."""
    with registry.project.lock("promotion") as lock:  # No version is promoted while its files go.
        versions = [version for version in registry.versions() if not version.pruned]
        newest, protected = versions[-registry.project.config.schedules.keep_versions :], registry.protected()
        for version in versions:
            lock.confirm()
            if version in newest or version.number in protected:
                _prune_refreshes(registry, version)
            else:
                _prune_version(registry, version)
    for version in registry.versions():
        if version.pruned:  # Perhaps by another machine.
            packaging.delete(bento_tag(version), registry.project.bentoml_home)
            registry.reader.downloads.discard(version.run_id)


def _prune_refreshes(registry: Registry, version: Version) -> None:
    """One that was replaced moments ago stays, as a service may still be loading it."""
    store = registry.run_files(version.run_id)
    settled = refresh_name(time.time() - _GRACE_SECONDS)
    old = sorted(file.path for file in store.list_artifacts(REFRESHES) if file.path < settled)
    for name in set(old[:-1]) - {registry.reader.release(version.number).refresh}:
        _delete(store, name)
        registry.reader.downloads.discard(version.run_id, name)


def _prune_version(registry: Registry, version: Version) -> None:
    """The tag comes last, so that what a kill leaves is pruned the next time."""
    logger.info("  Deleting the files of version %d", version.number)
    client, number = registry.client, str(version.number)
    client.delete_model_version_tag(NAME, number, "fingerprint")  # The same data may be trained on again.
    if version.bento:
        client.delete_model_version_tag(NAME, number, "bento")
    client.delete_registered_model_tag(NAME, REFRESH_TAG.format(version=number))
    _delete(registry.run_files(version.run_id), REFRESHES)
    _delete(registry.model_files(version))
    client.set_model_version_tag(NAME, number, "pruned", "true")


def _delete(store: ArtifactRepository, path: str | None = None) -> None:
    store.delete_artifacts(path)  # type: ignore[no-untyped-call]
