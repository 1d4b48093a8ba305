"""The package works away from the checkout. Its dependencies are borrowed from this environment."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
SOURCES = ["src", "components", "validations", "serving", "flows"]


def run(*command, cwd=None):
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


def install(requirement, target):
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *options, "--target", target, requirement)
    return target


def modules(package):
    """`rglob` from the top would not follow the checkout's symlinks."""
    nested = [file for folder in package.iterdir() for file in folder.rglob("*.py")]
    return {file.relative_to(package) for file in [*package.glob("*.py"), *nested]}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed or not, as a git repository."""
    folder = tmp_path_factory.mktemp("repository")
    for name in SOURCES:
        shutil.copytree(CHECKOUT / name, folder / name, symlinks=True)
    for name in ["pyproject.toml", "README.md", "LICENSE", ".gitignore"]:
        shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *command)
    return folder


def test_a_git_url_installs_every_module(repository, tmp_path):
    installed = install(f"git+{repository.as_uri()}", tmp_path)
    assert modules(installed / "recfunnel") == modules(CHECKOUT / "src/recfunnel")
    assert (installed / "recfunnel/flows/train.py").is_file()


def test_a_wheel_built_from_the_sdist_trains_and_recommends(repository, untrained_project, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)
    [wheel] = tmp_path.glob("*.whl")
    installed = install(wheel, tmp_path / "site")
    assert modules(installed / "recfunnel") == modules(CHECKOUT / "src/recfunnel")

    untrained_project.succeed("train", PYTHONPATH=str(installed))
    untrained_project.succeed("recommend", "--users", "users.csv", "--out", "top.csv", PYTHONPATH=str(installed))
    assert list(installed.rglob("*.nbi")), "numba's cache shows that the installed copy ran"
