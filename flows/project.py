"""A config file and the state that lives beside it."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from recfunnel.components.config import Config, load_config

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    config_path: Path
    config: Config

    @classmethod
    def open(cls, config_path: str | Path) -> Self:
        return cls(Path(config_path).absolute(), load_config(Path(config_path)))

    @property
    def root(self) -> Path:
        return self.config_path.parent.resolve()

    @property
    def state(self) -> Path:
        return self.root / ".recfunnel"

    @property
    def digest(self) -> str:
        """Keeps apart the projects that share a server."""
        return hashlib.sha256(os.fsencode(self.root)).hexdigest()[:8]

    @property
    def bentoml_home(self) -> Path:
        return Path(os.environ.get("BENTOML_HOME") or self.state / "bentoml").expanduser().absolute()

    @property
    def log_url(self) -> str:
        url = self.config.log.url
        return url.get_secret_value() if url else f"sqlite:///{self.folder('log') / 'events.db'}"

    def folder(self, name: str) -> Path:
        """A folder of the state, made on first use."""
        (self.state / name).mkdir(parents=True, exist_ok=True)
        if not (gitignore := self.state / ".gitignore").exists():
            gitignore.write_text("*\n")
        return self.state / name

    def output(self, name: str) -> Path:
        """The file for a server's output."""
        return self.folder("output") / f"{name}.log"

    @contextmanager
    def lock_if_free(self, name: str) -> Iterator[bool]:
        """Yields whether the lock was free, and is now ours."""
        lock = FileLock(self.folder("locks") / name)
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """One process at a time. Re-entrant, and released by the system if its holder is killed."""
        lock = FileLock(self.folder("locks") / name, is_singleton=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            logger.info("Waiting for another command to finish with this project's %s", name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def replace_text(path: Path, text: str) -> None:
    """The file holds the old text or the new, whenever it is read or this process is killed."""
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)
