"""A pytest plugin: a real PostgreSQL, from the programs of a local installation, and moto's S3, on loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.projects import eventually, free_port

PASSWORD = "open-sesame"
SECRET_KEY = "key-of-the-cave"


@dataclass(frozen=True)
class Postgres:
    programs: Path
    folder: Path
    port: int

    @classmethod
    @contextmanager
    def running(cls):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if found is None:
            pytest.skip("PostgreSQL is not installed")
        # Not under pytest's own folder, which the server's account may not enter.
        with tempfile.TemporaryDirectory() as folder:
            server = cls(Path(found).parent, Path(folder), free_port())
            (server.folder / "password").write_text(PASSWORD)
            if os.getuid() == 0:
                shutil.chown(folder, "postgres")
            server._run("initdb", "-U", "shop", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync")
            server.start()
            try:
                yield server
            finally:
                server.stop()

    def start(self):
        self._run("pg_ctl", "start", "-l", "server.log", "-o", f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off")

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self._url("shop", "postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        """With an owner of its own, who is no superuser."""
        name = f"db_{uuid.uuid4().hex}"
        self.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        self.execute(f"CREATE DATABASE {name} OWNER {name}")
        return self._url(name, name)

    def new_log_url(self):
        """In a schema of its own, which is far quicker to make than a database."""
        schema = f"log_{uuid.uuid4().hex}"
        self.execute(f"CREATE SCHEMA {schema}")
        return f"{self._url('shop', 'postgres')}?options=-csearch_path%3D{schema}"

    def _url(self, user, database):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        account = "postgres" if os.getuid() == 0 else None  # The server refuses to run as root.
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=account, check=True, stdout=subprocess.DEVNULL)


@dataclass(frozen=True)
class S3:
    address: str

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.address,
            "AWS_ACCESS_KEY_ID": "shop",
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def new_bucket(self):
        import httpx

        name = f"bucket-{uuid.uuid4().hex}"
        httpx.put(f"{self.address}/{name}", trust_env=False).raise_for_status()
        return f"s3://{name}"


@contextmanager
def http_server(*command, health, **options):
    """The address of the Python module that the command names, once it answers."""
    import httpx

    from recfunnel.flows.running import tether

    port = free_port()
    command = [sys.executable, "-m", *map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    process = tether.start(command, os.environ | options, Path(os.devnull))

    def is_up():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}{health}", trust_env=False).is_success

    try:
        eventually(is_up)
        yield f"http://127.0.0.1:{port}"
    finally:
        tether.stop(process)


@pytest.fixture(scope="session")
def postgres():
    with Postgres.running() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with http_server("moto.server", health="/moto-api/", AWS_EC2_METADATA_DISABLED="true") as address:
        yield S3(address)


@pytest.fixture
def bucket(s3, monkeypatch):
    """The URL of a new one, which the environment gives access to."""
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return s3.new_bucket()
