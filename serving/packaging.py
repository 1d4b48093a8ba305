"""Builds a Bento that holds one bundle and the code to serve it, and so needs nothing else."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib import metadata, resources
from pathlib import Path

from recfunnel.components.errors import UserError
from recfunnel.components.links import link

PACKAGE = Path(str(resources.files("recfunnel")))
ENTRY_SERVICE = "recfunnel.serving.service:Recommender"
_SELDOM_COLLECTING = "import atexit, gc; gc.set_threshold(50_000); atexit.register(gc.freeze)"  # Saves a third.
BENTOML = (sys.executable, "-P", "-c", f"{_SELDOM_COLLECTING}; from bentoml_cli.cli import cli; cli()")

_BUNDLE = "src/bundle"  # In a Bento.
_FUNNEL_LIBRARIES = (
    "faiss-cpu",
    "numba",
    "numpy",
    "polars",
    "pydantic",
    "safetensors",
    "scipy",
    "sqlalchemy",
    "torch",
    "pyarrow",
    "xxhash",
)
SERVICE_LIBRARIES = ("fastapi", "filelock", "httptools", "mlflow", "prometheus-client", "starlette", "uvloop")
_EXTRAS = ("boto3", "psycopg", "psycopg-binary")  # For bundles on S3, and a log or a registry on PostgreSQL.


def requirements(*others: str) -> list[str]:
    """Pins of what the funnel imports. Local suffixes such as `+cpu` go, because PyPI has none."""
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in (*_FUNNEL_LIBRARIES, *others)]


def _installed(names: Iterable[str]) -> list[str]:
    return [name for name in names if any(metadata.distributions(name=name))]


def is_built(tag: str, home: Path) -> bool:
    return (_folder(tag, home) / _BUNDLE).exists()


def build(bundle: Path, model_version: int, tag: str, home: Path, project: str = "default") -> None:
    """BentoML runs in a process of its own, because it fixes its home and arguments once for a process."""
    name, version = tag.split(":")
    bentofile = {
        "service": ENTRY_SERVICE,
        "name": name,
        "labels": {"model_version": str(model_version)},
        "args": {"bundle": "bundle", "model_version": model_version, "project": project},
        "python": {"packages": requirements(*SERVICE_LIBRARIES, *_installed(_EXTRAS)), "lock_packages": False},
    }
    delete(tag, home)  # What a killed build left.
    with tempfile.TemporaryDirectory() as context:
        shutil.copytree(PACKAGE, Path(context, "recfunnel"), ignore=shutil.ignore_patterns("__pycache__"))
        Path(context, "bentofile.yaml").write_text(json.dumps(bentofile))
        result = subprocess.run(
            [*BENTOML, "build", "--version", version, "--output", "tag"],
            cwd=context,
            env=os.environ | {"BENTOML_HOME": str(home)},
            capture_output=True,
            text=True,
        )
    if result.returncode:
        cause = (result.stderr or result.stdout).strip().rpartition("\n")[2]
        raise UserError(
            f"Cannot build the Bento of version {model_version} in {home}: {cause}\n"
            "The champion is unchanged. `recfunnel train` tries again without retraining."
        )
    _add_bundle(bundle, _folder(tag, home) / _BUNDLE)


def delete(tag: str, home: Path) -> None:
    shutil.rmtree(_folder(tag, home), ignore_errors=True)


def _add_bundle(bundle: Path, place: Path) -> None:
    """After the build, which would copy it twice. It appears whole or not at all."""
    shutil.copytree(bundle, draft := place.with_suffix(".draft"), copy_function=link)
    draft.rename(place)


def _folder(tag: str, home: Path) -> Path:
    return home.joinpath("bentos", *tag.split(":"))
