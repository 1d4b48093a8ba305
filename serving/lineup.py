"""Reads from the MLflow registry which versions are live, and fetches their bundles."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recfunnel.components import manifest
from recfunnel.components.errors import Outage, UserError, require_format
from recfunnel.components.experiment import Experiment
from recfunnel.serving.downloads import Downloads

NAME = "recfunnel"
"""Of the registered model, and of MLflow's experiment."""

CHAMPION = "champion"
CHALLENGER = "challenger"

# Tags of the registered model, so that one call reads them together with the aliases.
EXPERIMENT_TAG = "experiment"
REFRESH_TAG = "refreshed.{version}"
FORMAT_TAG = "format"

FORMAT = 1
"""Of all that we keep in the registry's tags and runs."""

LOOK_TAG = "look"
"""Of a challenger: the live gate's latest."""

BUNDLE_PATH = "artifacts/bundle"
"""Among the files of a version's model."""

WEIGHTS = "*.safetensors"

_IMPLIED_ENROLMENT = 0.2


@dataclass(frozen=True)
class Release:
    """A version, and the name of its latest refresh, which is a folder among its run's artifacts."""

    version: int
    refresh: str | None = None


@dataclass(frozen=True)
class Lineup:
    """There is an experiment exactly when there is a challenger."""

    champion: Release
    challenger: Release | None = None
    experiment: Experiment | None = None


class RegistryReader:
    """Imports MLflow only when it is made, since a Bento with no registry has no use for it."""

    def __init__(self, uri: str, downloads: Path) -> None:
        from mlflow import MlflowClient

        self._client, self._uri, self.downloads = MlflowClient(uri, uri), uri, Downloads(downloads)
        logging.getLogger("mlflow.store.db.utils").disabled = True  # It logs a traceback of each error that it raises.

    def lineup(self) -> Lineup | None:
        """None while there is no champion. A challenger that a person sets by hand starts an experiment too."""
        model = self._client.get_registered_model(NAME)
        require_known_format(model.tags)
        releases = {alias: _release(int(version), model.tags) for alias, version in model.aliases.items()}
        champion, challenger = releases.get(CHAMPION), releases.get(CHALLENGER)
        if champion is None:
            return None
        if challenger in (None, champion):
            return Lineup(champion)
        assert challenger
        return Lineup(champion, challenger, _experiment(champion.version, challenger.version, model.tags))

    def release(self, version: int) -> Release:
        return _release(version, self._client.get_registered_model(NAME).tags)

    def bundle_folder(self, release: Release) -> Path:
        """In place if the store is on this disk, or else downloaded once. A refresh gets the original's weights."""
        with fetching(release.version):
            run_id = str(self._client.get_model_version(NAME, str(release.version)).run_id)
            if release.refresh:
                uri = f"{self._client.get_run(run_id).info.artifact_uri}/{release.refresh}"
            else:
                uri = f"{self._client.get_model_version_download_uri(NAME, str(release.version))}/{BUNDLE_PATH}"
            if uri.startswith(("file:", "/")):
                return self._fetch(uri)
            original = self.bundle_folder(Release(release.version)) if release.refresh else None
            return self.downloads.get(run_id, release.refresh, lambda into: self._fetch(uri, str(into), original))

    def _fetch(self, uri: str, into: str | None = None, weights_from: Path | None = None) -> Path:
        from mlflow.artifacts import download_artifacts

        folder = Path(download_artifacts(uri, dst_path=into, tracking_uri=self._uri))
        if weights_from:
            manifest.share(weights_from, WEIGHTS, folder)
        return folder


@contextmanager
def fetching(version: int) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Each kind of store has errors of its own, and MLflow keeps only their text.
        raise Outage(f"Cannot fetch the bundle of version {version}: {error}") from error


def require_known_format(model_tags: dict[str, str]) -> None:
    require_format("The registry", int(model_tags.get(FORMAT_TAG, 1)), FORMAT)


def _release(version: int, tags: dict[str, str]) -> Release:
    return Release(version, tags.get(REFRESH_TAG.format(version=version)))


def _experiment(champion: int, challenger: int, tags: dict[str, str]) -> Experiment:
    """The stored one, if it is about this pair. Otherwise every reader derives the same one from its salt."""
    stored = Experiment.model_validate_json(tags[EXPERIMENT_TAG]) if EXPERIMENT_TAG in tags else None
    if stored and (stored.champion, stored.challenger) == (champion, challenger):
        return stored
    salt = f"{stored.salt[:16] if stored else ''}-{champion}-{challenger}"
    return Experiment(salt=salt, champion=champion, challenger=challenger, enrolment=_IMPLIED_ENROLMENT)
