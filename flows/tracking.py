"""One MLflow run for each training: its settings, curves, scores and model."""

import logging
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlflow
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from recfunnel.components import columns
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.evaluation.results import Evaluation
from recfunnel.components.steps import Job
from recfunnel.flows import mlflow_store
from recfunnel.flows.registry import Registry, Version
from recfunnel.serving import packaging
from recfunnel.validations.data import DataReport

logger = logging.getLogger(__name__)


@contextmanager
def tracked_job(registry: Registry, dataset: Dataset, report: DataReport, run_name: str | None = None) -> Iterator[Job]:
    """A job on the validated data, inside an MLflow run. Its folder is scratch space."""
    project = registry.project
    job = Job(project.folder("job"), project.config, _report_progress)
    shutil.rmtree(job.folder)  # A killed training leaves its files behind.
    with mlflow_store.as_default(project):
        experiment = mlflow.get_experiment_by_name(mlflow_store.NAME)
        assert experiment, "connecting to the store creates it"
        with mlflow.start_run(experiment_id=experiment.experiment_id, run_name=run_name):
            mlflow.log_params(dict(_flatten(project.config.model_dump(mode="json", exclude_none=True))))
            mlflow.set_tag("data_fingerprint", dataset.fingerprint())
            mlflow.log_dict(report.to_dict(), "validation.json")
            try:
                dataset.save(job.dataset_folder)
                yield job
            finally:
                shutil.rmtree(job.folder, ignore_errors=True)


@contextmanager
def nested_run(name: str, params: Mapping[str, float]) -> Iterator[None]:
    parent = mlflow.active_run()
    assert parent, "only for use inside `tracked_job`"
    with mlflow.start_run(experiment_id=parent.info.experiment_id, run_name=name, nested=True):
        mlflow.log_params(dict(params))
        yield


def log_curves(stage: str, step: int, metrics: Mapping[str, float]) -> None:
    mlflow.log_metrics(_named_for_mlflow({f"{stage}/{name}": value for name, value in metrics.items()}), step)


def register(registry: Registry, bundle: Path, evaluation: Evaluation, fingerprint: str) -> Version:
    """Log the bundle to the active run as a pyfunc model, and make that the next version."""
    warnings.filterwarnings("ignore", ".*An input example was not provided")  # The signature is explicit.
    model = mlflow.pyfunc.log_model(
        name=mlflow_store.NAME,
        python_model=str(Path(__file__).with_name("mlflow_model.py")),
        artifacts={"bundle": str(bundle)},
        code_paths=[str(packaging.PACKAGE)],
        pip_requirements=packaging.requirements("mlflow", "pandas", "pyarrow"),
        signature=_SIGNATURE,
    )
    mlflow.log_metrics(_named_for_mlflow(evaluation.metrics()), model_id=model.model_id)
    return registry.add(model.model_id, model.run_id, fingerprint)


def _report_progress(stage: str, step: int, metrics: Mapping[str, float]) -> None:
    figures = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
    logger.info("  %s %d: %s", stage, step, figures)
    log_curves(stage, step, metrics)


def _named_for_mlflow(metrics: Mapping[str, float]) -> dict[str, float]:
    return {re.sub(r"[^\w./-]+", "_", name.replace("@", "_at_")): value for name, value in metrics.items()}


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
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
