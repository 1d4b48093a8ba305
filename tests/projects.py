"""A pytest plugin: small projects on the simulated shop, and the real commands and servers around them."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

pytest_plugins = ["tests.servers"]

OUTSIDE_SETTINGS = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "BENTOML_HOME", "RECFUNNEL_API_KEY", "RECFUNNEL_LOG_URL")
QUICK_TRAINING = """
[recall]
max_epochs = 2
[teacher]
max_epochs = 1
width = 16
[clicks]
max_epochs = 1
[student]
max_epochs = 1
[mining]
rounds = 1
"""


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @classmethod
    def of_a_small_shop(cls, folder):
        from recfunnel.components.simulator import Shop

        config = Shop(users=300, items=120).write_project(folder)
        config.write_text(config.read_text() + QUICK_TRAINING)
        return cls(folder)

    @property
    def config(self):
        return self.folder / "recfunnel.toml"

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "recfunnel", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **environment):
        return finish(self.start(*arguments, **environment))

    def succeed(self, *arguments, **environment):
        result = self.run(*arguments, **environment)
        assert result.returncode == 0, result.stderr
        return result

    def fail(self, *arguments, **environment):
        """The message of a command that must refuse."""
        result = self.run(*arguments, **environment)
        assert result.returncode != 0, result.stdout
        return result.stderr

    def copy_to(self, folder):
        return Workspace(shutil.copytree(self.folder, folder))


def finish(process):
    stdout, stderr = process.communicate()
    assert "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def eventually(answer, seconds=300):
    """The first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (found := answer()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.1)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(*command, cwd, **environment):
    """A client of the service that the command starts."""
    import httpx
    import psutil

    from recfunnel.cli.service import becomes_ready

    port = free_port()
    arguments = [*map(str, command), "--port", str(port)]
    with (
        psutil.Popen(arguments, cwd=cwd, env=os.environ | environment) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        try:
            assert becomes_ready(client, process)
            client.process = process
            yield client
        finally:
            if process.poll() is None:
                process.terminate()


def pytest_configure():
    """The tests must never write to a developer's own registry or servers."""
    for name in OUTSIDE_SETTINGS:
        os.environ.pop(name, None)


@pytest.fixture
def untrained_project(tmp_path):
    return Workspace.of_a_small_shop(tmp_path / "shop")


@pytest.fixture(scope="session")
def first_training(tmp_path_factory):
    """A project, whose path has a space, and what its first `recfunnel train` printed."""
    project = Workspace.of_a_small_shop(tmp_path_factory.mktemp("trained") / "my shop")
    return project, project.succeed("train")


@pytest.fixture(scope="session")
def trained_project(first_training):
    """Shared, so only for reading."""
    return first_training[0]


@pytest.fixture
def project_copy(trained_project, tmp_path):
    return trained_project.copy_to(tmp_path / "copy")
