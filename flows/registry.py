"""The MLflow registry, which is the truth about what is live."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from mlflow.entities import Experiment
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from pydantic import BaseModel, ValidationError

from recfunnel.components.config import Config
from recfunnel.components.config.recipe import recipe_of
from recfunnel.components.errors import UserError
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.flows import environment, mlflow_store
from recfunnel.flows.gates.decisions import Decision, champions
from recfunnel.flows.project import Project
from recfunnel.serving.lineup import (
    BUNDLE_PATH,
    CHAMPION,
    FORMAT,
    FORMAT_TAG,
    NAME,
    Lineup,
    RegistryReader,
    Release,
    fetching,
    require_known_format,
)

_DECISION_TAG = "decision."


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    tags: dict[str, str] = field(compare=False, repr=False)

    @classmethod
    def of(cls, stored: ModelVersion) -> Self:
        return cls(int(stored.version), str(stored.run_id), stored.tags)

    @property
    def fingerprint(self) -> str | None:
        return self.tags.get("fingerprint")

    @property
    def recipe(self) -> str | None:
        return self.tags.get("recipe")

    @property
    def bento(self) -> str | None:
        return self.tags.get("bento")

    @property
    def pruned(self) -> bool:
        return "pruned" in self.tags

    @property
    def decisions(self) -> list[Decision]:
        keys = sorted(key for key in self.tags if key.startswith(_DECISION_TAG))
        return [Decision.model_validate_json(self.tags[key]) for key in keys]

    @property
    def decided(self) -> bool:
        return bool(self.decisions)


class Data(NamedTuple):
    read_at: float
    fingerprint: str | None


class Registry:
    """Aliases move only through `flows.gates.standing`, which makes a change safe against kills and other processes."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.client = mlflow_store.connect(project)
        self.reader = RegistryReader(mlflow_store.tracking_uri(project), project.state / "downloads")
        require_known_format(self.aliases_and_tags()[1])

    def experiment(self) -> Experiment:
        """MLflow's, which exists before the first version does."""
        experiment = self.client.get_experiment_by_name(NAME)
        assert experiment, "connecting to the store creates it"
        return experiment

    def versions(self) -> list[Version]:
        stored = self.client.search_model_versions(f"name = '{NAME}'")
        return sorted(map(Version.of, stored), key=lambda version: version.number)

    def find(self, fingerprint: str) -> Version | None:
        return next((version for version in self.versions() if version.fingerprint == fingerprint), None)

    def aliased(self, alias: str) -> Version | None:
        number = self.aliases_and_tags()[0].get(alias)
        return self.get(number) if number else None

    def get(self, number: int | None = None) -> Version:
        """That version, or else the champion."""
        wanted = self.aliases_and_tags()[0].get(CHAMPION, 0) if number is None else number
        if 0 < wanted < 2**31 and (stored := _unless_absent(lambda: self.client.get_model_version(NAME, str(wanted)))):
            return Version.of(stored)
        if not (versions := [version.number for version in self.versions()]):
            raise UserError("There is no model yet. Run `recfunnel train` first.")
        missing = "champion; `recfunnel status` says why" if number is None else f"version {number}"
        raise UserError(f"There is no {missing}. The versions are {', '.join(map(str, versions))}.")

    def aliases_and_tags(self) -> tuple[dict[str, int], dict[str, str]]:
        """Of the registered model, from one reading."""
        if not (model := self._model()):
            return {}, {}
        return {alias: int(version) for alias, version in model.aliases.items()}, model.tags

    def lineup(self) -> Lineup | None:
        return self.reader.lineup() if self._model() else None

    def bundle_folder(self, version: Version) -> Path:
        """What the version serves: its latest refresh, if it has one."""
        return self.reader.bundle_folder(self.reader.release(_unpruned(version)))

    def original_folder(self, version: Version) -> Path:
        """The bundle as training left it."""
        return self.reader.bundle_folder(Release(_unpruned(version)))

    @contextmanager
    def model_folder(self, version: Version) -> Iterator[Path]:
        """For MLflow to load. Given the store's address, it would fetch the bundle again and leave it in TMPDIR."""
        bundle = self.original_folder(version)
        with tempfile.TemporaryDirectory() as scratch:
            (link := Path(scratch, BUNDLE_PATH)).parent.mkdir()
            link.symlink_to(bundle)
            with fetching(version.number):
                files = self.model_files(version)
                for name in {file.path for file in files.list_artifacts(None)} - {link.parent.name}:
                    files.download_artifacts(name, scratch)  # type: ignore[no-untyped-call]
            yield Path(scratch)

    def data_of(self, version: Version) -> Data:
        """What the version now serves from."""
        if name := self.reader.release(version.number).refresh:
            milliseconds, _, fingerprint = name.rpartition("/")[2].partition("-")
            return Data(int(milliseconds) / 1000, fingerprint)
        run = self.client.get_run(version.run_id)
        return Data(run.info.start_time / 1000, run.data.tags.get("data_fingerprint"))

    def evaluation(self, version: Version) -> Evaluation:
        return self._read(version, "evaluation.json", Evaluation)

    def config(self, version: Version) -> Config:
        return self._read(version, "config.json", Config)

    def add(self, model_id: str, run_id: str, fingerprint: str) -> Version:
        """A version that was trained with the project's config."""
        if not self._model():
            self.client.create_registered_model(
                NAME, {FORMAT_TAG: str(FORMAT)}, "Recall, pre-rank and rank in one bundle."
            )
        source, tags = f"models:/{model_id}", {"fingerprint": fingerprint, "recipe": recipe_of(self.project.config)}
        with mlflow_store.as_default(self.project):
            return Version.of(self.client.create_model_version(NAME, source, run_id, tags, model_id=model_id))

    def tag(self, version: Version, key: str, value: str) -> None:
        self.client.set_model_version_tag(NAME, str(version.number), key, value)

    def keep(self, run_id: str, name: str, record: BaseModel) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).write_text(record.model_dump_json(), encoding="utf-8")
            self.run_files(run_id).log_artifact(str(Path(scratch, name)))  # type: ignore[no-untyped-call]

    def kept[Stored: BaseModel](self, run_id: str, name: str, kind: type[Stored]) -> Stored | None:
        """None also for a file that a kill cut short."""
        return _fetched(self.run_files(run_id), name, kind)

    def record(self, decision: Decision) -> None:
        key = f"{_DECISION_TAG}{decision.at:.6f}"
        self.client.set_model_version_tag(NAME, str(decision.version), key, decision.model_dump_json())

    def decisions(self) -> list[Decision]:
        return sorted((each for version in self.versions() for each in version.decisions), key=lambda each: each.at)

    def rollback_target(self) -> int | None:
        """The latest champion before this one that was not itself rolled back."""
        champion = self.aliases_and_tags()[0].get(CHAMPION)
        usable = {version.number for version in self.versions() if not version.pruned} - {champion}
        return next((number for number in reversed(champions(self.decisions())) if number in usable), None)

    def protected(self) -> set[int]:
        """What must not be pruned: every version with an alias, the rollback target and the newest."""
        newest = [version.number for version in self.versions()[-1:]]
        return {*self.aliases_and_tags()[0].values(), *filter(None, [self.rollback_target()]), *newest}

    def run_files(self, run_id: str) -> ArtifactRepository:
        """The client would remember the place by run id, which a moved or copied project shares."""
        return self.files_at(self.client.get_run(run_id).info.artifact_uri)

    def model_files(self, version: Version) -> ArtifactRepository:
        return self.files_at(self.client.get_model_version_download_uri(NAME, str(version.number)))

    def files_at(self, uri: str) -> ArtifactRepository:
        return get_artifact_repository(uri, mlflow_store.tracking_uri(self.project))

    def _model(self) -> RegisteredModel | None:
        return _unless_absent(lambda: self.client.get_registered_model(NAME))

    def _read[Stored: BaseModel](self, version: Version, name: str, kind: type[Stored]) -> Stored:
        """One file of the bundle, without fetching the rest."""
        with fetching(_unpruned(version)):
            record = _fetched(self.model_files(version), f"{BUNDLE_PATH}/{name}", kind)
        if record is None:
            raise UserError(f"The bundle of version {version.number} is damaged: cannot read its {name}.")
        return record


def _fetched[Stored: BaseModel](files: ArtifactRepository, name: str, kind: type[Stored]) -> Stored | None:
    """None if it is absent or invalid. The listing tells, as a failed download looks the same in an outage."""
    if name not in (file.path for file in files.list_artifacts(name.rpartition("/")[0] or None)):
        return None
    with environment.defaults(MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false"), tempfile.TemporaryDirectory() as scratch:
        path = files.download_artifacts(name, scratch)  # type: ignore[no-untyped-call]
        with suppress(ValidationError):
            return kind.model_validate_json(Path(path).read_bytes())
    return None


def _unless_absent[Found](read: Callable[[], Found]) -> Found | None:
    try:
        return read()
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise


def _unpruned(version: Version) -> int:
    if version.pruned:
        raise UserError(f"Version {version.number} was pruned: its files are gone.")
    return version.number
