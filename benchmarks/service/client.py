"""Starts a service, and times requests to it one after another on one connection."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httptools
import httpx
import numpy as np
import psutil

from recfunnel.cli.service import becomes_ready


class Client:
    """On a bare socket, since an HTTP library would add as much time as an empty endpoint takes."""

    def __init__(self, port: int, process: psutil.Process, start_seconds: float) -> None:
        self.url, self._port, self._process = f"http://127.0.0.1:{port}", port, process
        self.start_seconds = start_seconds

    def milliseconds(self, route: str, bodies: Iterable[object]) -> np.ndarray:
        times, ends = [], []
        parser = httptools.HttpResponseParser(
            SimpleNamespace(on_message_complete=lambda: ends.append(time.perf_counter()))
        )
        with socket.create_connection(("127.0.0.1", self._port)) as connection:
            for body in map(json.dumps, bodies):
                method, body = ("GET", "") if body == "null" else ("POST", body)
                head = f"{method} {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
                message = f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
                began = time.perf_counter()
                connection.sendall(message)
                while not ends:
                    parser.feed_data(answer := connection.recv(1 << 20))
                    assert answer, "The service closed the connection."
                times.append(ends.pop() - began)
                assert parser.get_status_code() == 200, answer
                assert b"degraded" not in answer, answer
        return np.array(times) * 1000

    def gigabytes(self, mapped: bool = True) -> float:
        """Resident in the worker. Mapped files are shared among workers, and the system can take them back."""
        sizes = [each.memory_info() for each in self._process.children(recursive=True)]
        return max(size.rss - (0 if mapped else size.shared) for size in sizes) / 1e9

    def total_gigabytes(self) -> float:
        """Of all its processes, with each shared page counted once. Only Linux tells it."""
        return (
            sum(each.memory_full_info().pss for each in [self._process, *self._process.children(recursive=True)]) / 1e9
        )


@contextmanager
def started(command: Sequence[object], folder: Path, **environment: str) -> Iterator[Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments, began = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)], time.perf_counter()
    with (
        psutil.Popen(arguments, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as waiting,
    ):
        try:
            assert becomes_ready(waiting, process)
            yield Client(port, process, time.perf_counter() - began)
        finally:
            process.terminate()
