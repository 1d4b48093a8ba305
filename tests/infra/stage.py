"""Runs the services of a Compose file as plain processes. Only hosts, ports and paths are changed."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import yaml

from recfunnel.flows.running import tether
from tests.infra.files import OUR_IMAGE, SEARCH_PATH, command_of, image_environment, program
from tests.projects import eventually

LOOPBACK = "127.0.0.1"
_PORTS = (3000, 4200, 5000, 5432, 8080, 8333, 9090)
_FOLDERS = "/data|/project|/prometheus|/etc/prometheus|/run/secrets|/var/lib/postgresql|/docker-entrypoint-initdb.d"
_WEED_PARTS = ("master", "volume", "filer")
_WEED_PORTS = (*(f"{part}.port{kind}" for part in _WEED_PARTS for kind in ("", ".grpc")), "s3.port.grpc")
_CRASH = {"postgres": signal.SIGQUIT, "objects": signal.SIGKILL}
_AS_POSTGRES = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] if os.getuid() == 0 else []


class Stage:
    def __init__(self, compose, secrets, folder):
        self._services, self._folder = compose["services"], folder
        self._secret_files = {name: secrets[each["environment"]] for name, each in compose["secrets"].items()}
        self._processes = {}
        self.ports = _free_ports([*_PORTS, *_WEED_PORTS])

    @classmethod
    @contextmanager
    def of(cls, compose, secrets):
        for name in ("postgres", "weed", "prometheus", "curl", "wget"):
            program(name)
        with ExitStack() as stack:
            # Not under pytest's own folder, which PostgreSQL's account may not enter.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            folder.chmod(0o755)
            stage = cls(compose, secrets, folder)
            stack.callback(stage._close)
            yield stage

    def url(self, port):
        return f"http://{LOOPBACK}:{self.ports[port]}"

    def start(self, *names):
        """Each once those that it depends on are healthy, in an empty folder with its mounts."""
        for name in names:
            self.wait_for(*self._services[name].get("depends_on", []))
            self._mount(name)
            command = [self._local(name, word) for word in command_of(self._services[name])]
            if name == "postgres":
                self._start_postgres(command)
            elif name == "objects":  # Ports that it has to itself in a container.
                self._spawn(name, [*command, *(f"-{option}={self.ports[option]}" for option in _WEED_PORTS)])
            else:
                self._spawn(name, command)

    def wait_for(self, *names):
        for name in names:
            eventually(lambda: self._is_healthy(name))  # noqa: B023

    def exit_status(self, name):
        status = self._processes[name].wait(300)
        tether.stop(self._processes.pop(name))
        return status

    def execute(self, name, *command):
        """As `docker compose exec`."""
        command = [self._local(name, word) for word in command]
        options = {"cwd": self._local(name, "/project"), "env": self._environment(name)}
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)

    def output(self, name):
        return (self._folder / f"{name}.log").read_text()

    def _local(self, name, text):
        hosts = "|".join(self._services)
        text = re.sub(rf"\b({hosts})(?=:\d)|0\.0\.0\.0", LOOPBACK, text)
        text = re.sub(rf"\b({'|'.join(map(str, _PORTS))})\b", lambda found: str(self.ports[int(found[0])]), text)
        return re.sub(rf"(?<![^= ])({_FOLDERS})\b", lambda found: f"{self._folder / name}{found[0]}", text)

    def _environment(self, name):
        service = self._services[name]
        given = (image_environment() if service["image"] == OUR_IMAGE else {}) | service.get("environment", {})
        return {key: self._local(name, value) for key, value in given.items()} | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), SEARCH_PATH]),
            "HOME": str(self._folder / name),
            "OMP_NUM_THREADS": "1",
        }

    def _mount(self, name):
        service = self._services[name]
        Path(self._local(name, "/project")).mkdir(parents=True, exist_ok=True)
        for mount in [*service.get("volumes", []), *service.get("secrets", [])]:
            target = Path(self._local(name, mount["target"]))
            (target if mount.get("type") == "volume" else target.parent).mkdir(parents=True, exist_ok=True)
            if mount.get("type") == "bind":
                text = self._local(name, Path(mount["source"]).read_text())
                target.write_text(_without_dns(text) if name == "prometheus" else text)
            elif "type" not in mount:
                target.write_text(self._secret_files[mount["source"]])

    def _start_postgres(self, command):
        """What the entry point of PostgreSQL's image does on an empty volume."""
        settings, port = self._environment("postgres"), self.ports[5432]
        password = self._folder / "postgres/password"
        password.write_text(settings["POSTGRES_PASSWORD"])
        if _AS_POSTGRES:
            shutil.chown(Path(settings["PGDATA"]).parent, "postgres")
        options = ["--username=postgres", f"--pwfile={password}", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync"]
        _check(self.execute("postgres", *_AS_POSTGRES, "initdb", *options))
        self._spawn("postgres", [*_AS_POSTGRES, *command, "-h", LOOPBACK, "-p", str(port), "-k", ""])
        self.wait_for("postgres")
        server = f"host={LOOPBACK} port=5432 user=postgres password={settings['POSTGRES_PASSWORD']}"
        for script in Path(self._local("postgres", "/docker-entrypoint-initdb.d")).iterdir():
            _check(self.execute("postgres", "psql", "--set=ON_ERROR_STOP=1", f"--file={script}", server))

    def _spawn(self, name, command):
        in_its_folder = ["sh", "-c", 'cd "$0" && exec "$@"', self._local(name, "/project"), *command]
        self._processes[name] = tether.start(in_its_folder, self._environment(name), self._folder / f"{name}.log")

    def _is_healthy(self, name):
        assert self._processes[name].poll() is None, f"{name} has exited"
        return self.execute(name, *self._services[name]["healthcheck"]["test"][1:]).returncode == 0

    def _close(self):
        """The stores stop last, and as in a crash: saving their data would take many seconds."""
        stores = {name: self._processes.pop(name) for name in _CRASH if name in self._processes}
        tether.stop(*self._processes.values())
        for name, keeper in stores.items():
            for store in psutil.Process(keeper.pid).children() if keeper.poll() is None else []:
                store.send_signal(_CRASH[name])
        tether.stop(*stores.values())
        for port in self.ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()
        for log in self._folder.glob("*.log"):
            print(f"--- {log.stem}\n{log.read_text()[-3000:]}")


def _free_ports(names):
    """Each stays taken until all are found, so that no two are the same."""
    with ExitStack() as probes:
        return {name: probes.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for name in names}


def _without_dns(text):
    """Prometheus's settings with the one replica on loopback, and less of a wait."""
    settings = yaml.safe_load(text)
    for job in settings["scrape_configs"]:
        job["static_configs"] = [{"targets": [f"{LOOPBACK}:{each['port']}" for each in job.pop("dns_sd_configs")]}]
    return yaml.safe_dump(settings | {"global": settings["global"] | {"scrape_interval": "1s"}})


def _check(result):
    assert result.returncode == 0, result.stderr
