"""A config file and the state that lives beside it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from recfunnel.components.config import Config, load_config
from recfunnel.components.log import moving
from recfunnel.flows.locks import Lock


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
        """Keeps apart the projects that share a server. It is the same on all machines with the same storage."""
        return hashlib.sha256(os.fsencode(self.config.storage.url or self.root)).hexdigest()[:8]

    @property
    def bentoml_home(self) -> Path:
        return Path(os.environ.get("BENTOML_HOME") or self.state / "bentoml").expanduser().absolute()

    @property
    def log_url(self) -> str:
        """No one learns it until the default log's rows are there."""
        default = self.folder("log") / "events.db"
        moving.settle(default, url := self.config.log.address or f"sqlite:///{default}")
        return url

    @property
    def shared_log_url(self) -> str | None:
        url = self.config.log.address
        return url if url and not url.startswith("sqlite:") else None

    def folder(self, name: str) -> Path:
        """A folder of the state, made on first use."""
        (self.state / name).mkdir(parents=True, exist_ok=True)
        if not (gitignore := self.state / ".gitignore").exists():
            gitignore.write_text("*\n")
        return self.state / name

    def output(self, name: str) -> Path:
        """The file for a server's output."""
        return self.folder("output") / f"{name}.log"

    def lock(self, name: str) -> Lock:
        """Among all the machines that share the log."""
        return Lock(self.folder("locks") / name, self.shared_log_url)

    def local_lock(self, name: str) -> Lock:
        return Lock(self.folder("locks") / name)


def replace_text(path: Path, text: str) -> None:
    """The file holds the old text or the new, whenever it is read or this process is killed."""
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)
