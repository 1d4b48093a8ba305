"""A real PostgreSQL on loopback, from the programs of a local installation."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from tests.projects import free_port

PASSWORD = "open-sesame"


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
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_log_url(self):
        """In a schema of its own, which is far quicker to make than a database."""
        url, schema = f"postgresql://shop:{PASSWORD}@127.0.0.1:{self.port}/postgres", f"log_{uuid.uuid4().hex}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{url}?options=-csearch_path%3D{schema}"

    def _run(self, program, *arguments):
        account = "postgres" if os.getuid() == 0 else None  # The server refuses to run as root.
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=account, check=True, stdout=subprocess.DEVNULL)
