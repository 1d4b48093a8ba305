"""Runs the release checks and the offline gate on a registered version, and stores what they find on it.

Only measuring needs torch, so it is imported there: a look at an experiment must start quickly.
"""

from __future__ import annotations  # Prefect evaluates those of a step, and `Job` is not imported.

import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl
from pydantic import BaseModel, TypeAdapter

from recfunnel.components.columns import USER
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.errors import Outage, UserError
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.flows import mlflow_store
from recfunnel.flows.gates import live
from recfunnel.flows.gates.decisions import champions
from recfunnel.flows.outages import is_outage
from recfunnel.flows.registry import Registry, Version
from recfunnel.serving.lineup import CHAMPION
from recfunnel.validations import offline
from recfunnel.validations.findings import Finding

if TYPE_CHECKING:
    from recfunnel.components.job import Job

logger = logging.getLogger(__name__)

RELEASE_TAG = "checks.release"
OFFLINE_TAG = "checks.offline"
_NEWER_TAG = "checks.newer_events.{champion}"
_EVALUATION = "evaluation.json"
_CHANGE = TypeAdapter(offline.Change)


class Checked(BaseModel):
    """`limits` are the settings that the findings depend on."""

    findings: list[Finding]
    limits: list[float] = []


def check_release(registry: Registry, version: Version) -> list[Finding]:
    """The findings on the refitted bundle, measured once for each set of limits."""
    settings, stored = registry.project.config.gates, registry.get(version.number).tags.get(RELEASE_TAG)
    limits = [settings.latency_ms, settings.min_index_kept]
    if stored and (checked := Checked.model_validate_json(stored)).limits == limits:
        return checked.findings

    from recfunnel.components.funnel import Funnel
    from recfunnel.validations import release

    try:
        funnel = Funnel.load(registry.original_folder(version))
        found = release.check(funnel, lambda users: _packaged_scores(registry, version, users, release.N), settings)
    except Exception as error:
        if is_outage(error):
            raise
        # Whatever else it is, the version cannot serve. It may pass, so it is tried again.
        found, limits = [Finding(name="answers", passed=False, says=f"it cannot answer: {error!r:.300}")], []
    registry.tag(version, RELEASE_TAG, Checked(findings=found, limits=limits).model_dump_json())
    return found


def check_offline(registry: Registry, version: Version, job: Job | None = None) -> list[Finding]:
    """The findings against today's champion. Only the `job` that trained the version can compare on newer events."""
    champion, candidate = registry.aliased(CHAMPION), registry.evaluation(version)
    rival = None
    if champion and champion.number != version.number:
        try:
            theirs = registry.evaluation(champion)
            newer = _on_newer_events(registry, version, champion, job if candidate.end > theirs.end else None)
            rival = offline.Rival(
                theirs, _precedent(registry, champion, candidate), newer, version.recipe == champion.recipe
            )
        except Outage:
            raise
        except UserError as error:  # A damaged champion must not bar its replacement.
            logger.warning("  Cannot compare with the champion. %s", error)
    found = offline.judge(candidate, rival, registry.project.config.gates)
    registry.keep(version.run_id, _EVALUATION, candidate)
    registry.tag(version, OFFLINE_TAG, Checked(findings=found).model_dump_json())
    return found


def _precedent(registry: Registry, champion: Version, candidate: Evaluation) -> Evaluation | None:
    """From the runs, which outlive pruned bundles."""
    versions = {version.number: version for version in registry.versions()}
    line = [champion, *(versions[number] for number in reversed(champions(registry.decisions())))]
    kept = (registry.kept(each.run_id, _EVALUATION, Evaluation) for each in line if each.recipe == champion.recipe)
    return next((each for each in kept if each and offline.have_like_slices(each, candidate)), None)


def _on_newer_events(registry: Registry, version: Version, champion: Version, job: Job | None) -> offline.Change | None:
    tag = _NEWER_TAG.format(champion=champion.number)
    if (stored := registry.get(version.number).tags.get(tag)) or job is None:
        return _CHANGE.validate_json(stored) if stored else None

    from recfunnel.components.bundle import Bundle
    from recfunnel.components.evaluated import load_evaluated
    from recfunnel.components.evaluation.duel import duel

    corpus, rival = job.corpus(), Bundle.load(registry.original_folder(champion))
    checkpoint = load_evaluated(job, corpus)
    served = live.served_users(registry.project, since=min(rival.snapshot.end, corpus.past.snapshot.end))
    scores = duel(checkpoint, rival, corpus, Dataset.load(job.dataset_folder), served)
    change = offline.Change.between(scores.champion, scores.candidate, scores.metric) if scores else None
    if change:
        registry.tag(version, tag, _CHANGE.dump_json(change).decode())
    return change


def _packaged_scores(registry: Registry, version: Version, user_ids: Sequence[str], n: int) -> list[list[float]]:
    from mlflow.pyfunc import load_model

    path = list(sys.path)
    try:
        with mlflow_store.as_default(registry.project), registry.model_folder(version) as folder:
            model = load_model(str(folder))
    finally:
        sys.path[:] = path  # MLflow puts the model's copy of the code first.
    answers = pl.from_pandas(model.predict(pl.DataFrame({USER: user_ids}).to_pandas(), params={"n": n}))
    return [answers.filter(pl.col(USER) == user_id)["score"].to_list() for user_id in user_ids]
