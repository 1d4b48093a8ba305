"""One MLflow run for each training: its settings, curves, scores and model."""

import logging
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.models.model import ModelInfo
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from recfunnel.components import columns
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.steps import Job
from recfunnel.flows import mlflow_store, release
from recfunnel.flows.registry import Registry
from recfunnel.serving import packaging
from recfunnel.serving.lineup import BUNDLE_PATH, NAME
from recfunnel.validations.data import DataReport

logger = logging.getLogger(__name__)


def new_run(registry: Registry, dataset: Dataset, name: str | None = None) -> str:
    tags = {"data_fingerprint": dataset.fingerprint()}
    return str(registry.client.create_run(registry.experiment().experiment_id, tags=tags, run_name=name).info.run_id)


@contextmanager
def active(registry: Registry, run_id: str, report: DataReport) -> Iterator[None]:
    """What is logged within the block goes to that run, which may be one that was interrupted."""
    with mlflow_store.as_default(registry.project), mlflow.start_run(run_id):
        mlflow.log_params(dict(_flatten(release.shaping_settings(registry.project.config))))
        mlflow.log_dict(report.to_dict(), "validation.json")
        yield


def abandon(registry: Registry, run_id: str) -> None:
    """A killed run would be shown as running for ever."""
    with suppress(MlflowException):  # Someone has deleted it.
        if registry.client.get_run(run_id).info.status == "RUNNING":
            registry.client.set_terminated(run_id, "KILLED")


@contextmanager
def nested_run(name: str, params: Mapping[str, float]) -> Iterator[None]:
    parent = mlflow.active_run()
    assert parent, "only for use inside `active`"
    with mlflow.start_run(experiment_id=parent.info.experiment_id, run_name=name, nested=True):
        mlflow.log_params(dict(params))
        yield


def log_curves(stage: str, step: int, metrics: Mapping[str, float]) -> None:
    mlflow.log_metrics(_named_for_mlflow({f"{stage}/{name}": value for name, value in metrics.items()}), step)


def register(registry: Registry, job: Job, fingerprint: str) -> None:
    """Log the bundle to the active run as a pyfunc model, and make that the next version."""
    if registry.find(fingerprint):  # A training was killed just after doing so.
        return
    bundle = job.folder / "bundle"
    evaluation = Evaluation.model_validate_json((bundle / "evaluation.json").read_bytes())
    model = _log_model(registry, bundle)
    mlflow.log_metrics(_named_for_mlflow(evaluation.metrics()), model_id=model.model_id)
    registry.add(model.model_id, model.run_id, fingerprint)


def report_progress(stage: str, step: int, metrics: Mapping[str, float]) -> None:
    figures = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
    logger.info("  %s %d: %s", stage, step, figures)
    log_curves(stage, step, metrics)


def _log_model(registry: Registry, bundle: Path) -> ModelInfo:
    """MLflow stages a model in TMPDIR, so it is shown one file, and the bundle goes straight to the store."""
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # The signature is explicit.
    with tempfile.TemporaryDirectory() as scratch:
        (stand_in := Path(scratch, bundle.name)).mkdir()
        shutil.copy(bundle / "config.json", stand_in)
        model: ModelInfo = mlflow.pyfunc.log_model(
            name=NAME,
            python_model=str(Path(__file__).with_name("mlflow_model.py")),
            artifacts={"bundle": str(stand_in)},
            code_paths=[str(packaging.PACKAGE)],
            pip_requirements=packaging.requirements("mlflow", "pandas", "pyarrow"),
            signature=_SIGNATURE,
        )
    files = registry.files_at(registry.client.get_logged_model(model.model_id).artifact_location)
    files.log_artifacts(str(bundle), BUNDLE_PATH)  # type: ignore[no-untyped-call]
    return model


def _named_for_mlflow(metrics: Mapping[str, float]) -> dict[str, float]:
    return {re.sub(r"[^\w./-]+", "_", name.replace("@", "_at_")): value for name, value in metrics.items()}


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


_SIGNATURE = ModelSignature(
    inputs=Schema([ColSpec("string", columns.USER)]),
    outputs=Schema(
        [
            ColSpec("string", columns.USER),
            ColSpec("string", columns.ITEM),
            ColSpec("long", "rank"),
            ColSpec("double", "score"),
        ]
    ),
    params=ParamSchema([ParamSpec("n", "long", 20), ParamSpec("at", "string", "")]),
)
