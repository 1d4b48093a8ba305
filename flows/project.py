"""A config file and the state that lives beside it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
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
