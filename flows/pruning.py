"""Deletes the files that nothing will serve again. Versions, runs and decisions stay in MLflow."""

import logging
import shutil
import time

from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from recfunnel.flows import mlflow_store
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
            shutil.rmtree(registry.reader.downloads / version.run_id, ignore_errors=True)


def _prune_refreshes(registry: Registry, version: Version) -> None:
    """One that was replaced moments ago stays, as a service may still be loading it."""
    store = _store(registry, registry.client.get_run(version.run_id).info.artifact_uri)
    settled = refresh_name(time.time() - _GRACE_SECONDS)
    old = sorted(file.path for file in store.list_artifacts(REFRESHES) if file.path < settled)
    for name in set(old[:-1]) - {registry.reader.release(version.number).refresh}:
        _delete(store, name)
        shutil.rmtree(registry.reader.downloads / version.run_id / name, ignore_errors=True)


def _prune_version(registry: Registry, version: Version) -> None:
    """The tag comes last, so that what a kill leaves is pruned the next time."""
    logger.info("  Deleting the files of version %d", version.number)
    client, number = registry.client, str(version.number)
    client.delete_model_version_tag(NAME, number, "fingerprint")  # The same data may be trained on again.
    if version.bento:
        client.delete_model_version_tag(NAME, number, "bento")
    client.delete_registered_model_tag(NAME, REFRESH_TAG.format(version=number))
    _delete(_store(registry, client.get_run(version.run_id).info.artifact_uri), REFRESHES)
    _delete(_store(registry, client.get_model_version_download_uri(NAME, number)))
    client.set_model_version_tag(NAME, number, "pruned", "true")


def _store(registry: Registry, uri: str) -> ArtifactRepository:
    return get_artifact_repository(uri, mlflow_store.tracking_uri(registry.project))


def _delete(store: ArtifactRepository, path: str | None = None) -> None:
    store.delete_artifacts(path)  # type: ignore[no-untyped-call]
