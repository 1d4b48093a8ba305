"""The files of infra/, as Compose, kustomize and a container's builder read them."""

import json
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

CHECKOUT = Path(__file__).parents[2]
INFRA = CHECKOUT / "infra"
OUR_IMAGE = "recfunnel:local"
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))])


def program(name):
    return shutil.which(name, path=SEARCH_PATH) or pytest.skip(f"{name} is not installed: see `make programs`")


def instructions(keyword):
    """The words of each such line of the Containerfile."""
    lines = (INFRA / "Containerfile").read_text().replace("\\\n", " ").splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith(f"{keyword} ")]


def image_environment():
    return dict(setting.split("=", 1) for words in instructions("ENV") for setting in words)


def command_of(service):
    return [*(service["entrypoint"] or []), *service["command"]]


@dataclass(frozen=True)
class Infra:
    """A copy of the folder, with secrets of its own."""

    folder: Path

    @classmethod
    def copied_to(cls, folder):
        shutil.copytree(INFRA, folder, ignore=shutil.ignore_patterns(".env"))
        subprocess.run([folder / "make-secrets"], check=True)
        return cls(folder)

    @property
    def secrets(self):
        return dict(line.split("=") for line in (self.folder / ".env").read_text().split())

    def run(self, name, *arguments, **environment):
        """With none of the developer's own variables, which Compose would prefer."""
        return subprocess.run(
            [program(name), *arguments], cwd=self.folder, env=environment, capture_output=True, text=True
        )

    def compose(self, *options):
        result = self.run("docker-compose", *options, "config", "--format=json")
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)

    def manifests(self):
        result = self.run("kustomize", "build")
        assert (result.returncode, result.stderr) == (0, "")
        return list(yaml.safe_load_all(result.stdout))
