"""The MLflow registry, which is the truth about what is live."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from mlflow.entities.model_registry import ModelVersion
from pydantic import BaseModel

from recfunnel.components.errors import UserError
from recfunnel.flows import mlflow_store
from recfunnel.flows.project import Project
from recfunnel.serving.lineup import CHALLENGER, CHAMPION, NAME, Lineup, RegistryReader, Release

_DECISION_TAG = "decision."

Verdict = Literal["promoted", "rolled_back"]


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    fingerprint: str | None
    bento: str | None

    @classmethod
    def of(cls, stored: ModelVersion) -> Self:
        tags = stored.tags
        return cls(int(stored.version), str(stored.run_id), tags.get("fingerprint"), tags.get("bento"))


class Decision(BaseModel):
    version: int
    decision: Verdict
    reason: str
    at: float


class Status(BaseModel):
    champion: int | None
    challenger: int | None
    bento: str | None
    live_events: int = 0
    versions: list[int]
    decisions: list[Decision]


class Registry:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.client = mlflow_store.connect(project)
        self.reader = RegistryReader(mlflow_store.tracking_uri(project), project.state / "downloads")

    def versions(self) -> list[Version]:
        return sorted(map(Version.of, self._stored_versions()), key=lambda version: version.number)

    def find(self, fingerprint: str) -> Version | None:
        return next((version for version in self.versions() if version.fingerprint == fingerprint), None)

    def aliased(self, alias: str) -> Version | None:
        aliases = self.client.get_registered_model(NAME).aliases if self._has_model() else {}
        return self.get(int(aliases[alias])) if alias in aliases else None

    def get(self, number: int | None = None) -> Version:
        """That version, or else the champion."""
        versions = {version.number: version for version in self.versions()}
        if not versions:
            raise UserError("There is no model yet. Run `recfunnel train` first.")
        version = self.aliased(CHAMPION) if number is None else versions.get(number)
        if version:
            return version
        missing = "champion; choose one with `recfunnel promote`" if number is None else f"version {number}"
        raise UserError(f"There is no {missing}. The versions are {', '.join(map(str, versions))}.")

    def lineup(self) -> Lineup | None:
        return self.reader.lineup() if self._has_model() else None

    def bundle_folder(self, version: Version) -> Path:
        """What the version serves: its latest refresh, if it has one."""
        return self.reader.bundle_folder(self.reader.release(version.number))

    def original_folder(self, version: Version) -> Path:
        """The bundle as training left it."""
        return self.reader.bundle_folder(Release(version.number))

    def add(self, model_id: str, run_id: str, fingerprint: str) -> Version:
        if not self._has_model():
            self.client.create_registered_model(NAME, description="Recall, pre-rank and rank in one bundle.")
        source, tags = f"models:/{model_id}", {"fingerprint": fingerprint}
        with mlflow_store.as_default(self.project):
            return Version.of(self.client.create_model_version(NAME, source, run_id, tags, model_id=model_id))

    def record_bento(self, version: Version, bento: str) -> None:
        self.client.set_model_version_tag(NAME, str(version.number), "bento", bento)

    def promote(self, number: int, reason: str) -> None:
        with self.project.lock("registry"):
            if self.get(number) != self.aliased(CHAMPION):
                self.client.set_registered_model_alias(NAME, CHAMPION, str(number))
                self._record(number, "promoted", reason)

    def promote_if_first(self, version: Version) -> None:
        with self.project.lock("registry"):
            if self.aliased(CHAMPION) is None:
                self.promote(version.number, "there was no champion")

    def roll_back(self, reason: str) -> int:
        """Hand the alias to the latest earlier champion that was not itself rolled back."""
        with self.project.lock("registry"):
            champion = self.get().number
            latest = {decision.version: decision for decision in self.decisions()}
            earlier = [d for d in latest.values() if d.decision == "promoted" and d.version != champion]
            if not earlier:
                raise UserError(f"There is no champion before version {champion} to roll back to.")
            restored = max(earlier, key=lambda decision: decision.at).version
            self.client.set_registered_model_alias(NAME, CHAMPION, str(restored))
            self._record(champion, "rolled_back", f"{reason}; version {restored} is champion again")
            return restored

    def decisions(self) -> list[Decision]:
        decisions = [
            Decision.model_validate_json(value)
            for stored in self._stored_versions()
            for key, value in stored.tags.items()
            if key.startswith(_DECISION_TAG)
        ]
        return sorted(decisions, key=lambda decision: decision.at)

    def status(self) -> Status:
        champion, challenger = self.aliased(CHAMPION), self.aliased(CHALLENGER)
        return Status(
            champion=champion.number if champion else None,
            challenger=challenger.number if challenger else None,
            bento=champion.bento if champion else None,
            versions=[version.number for version in self.versions()],
            decisions=self.decisions(),
        )

    def _has_model(self) -> bool:
        return bool(self.client.search_registered_models(f"name = '{NAME}'"))

    def _stored_versions(self) -> list[ModelVersion]:
        return self.client.search_model_versions(f"name = '{NAME}'")

    def _record(self, number: int, verdict: Verdict, reason: str) -> None:
        decision = Decision(version=number, decision=verdict, reason=reason, at=time.time())
        key = f"{_DECISION_TAG}{decision.at:.6f}"
        self.client.set_model_version_tag(NAME, str(number), key, decision.model_dump_json())
