"""A scratch copy of a trained project, and questions to ask of it."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import polars as pl

import recfunnel
from benchmarks.service.client import Client, started
from recfunnel.api.opening import open_project, open_registry
from recfunnel.components.columns import ITEM, REQUEST, USER
from recfunnel.components.funnel import Funnel
from recfunnel.components.log.records import Event
from recfunnel.components.log.store import EventLog
from recfunnel.serving.lineup import CHALLENGER, NAME

ROOT = Path(__file__).resolve().parents[2]
RECFUNNEL = (sys.executable, "-m", "recfunnel")
BATCH = 1000
"""The questions in a file."""
SLATE = 100
"""The items in a request that brings its own."""

rng = np.random.default_rng()


@dataclass
class Site:
    original: Path
    folder: Path
    servers: ExitStack

    @classmethod
    @contextmanager
    def copied_from(cls, original: Path) -> Iterator[Self]:
        with TemporaryDirectory() as scratch, ExitStack() as servers:
            site = cls(original, shutil.copytree(original, Path(scratch, "project")), servers)
            site._write_questions()
            yield site

    @property
    def config(self) -> Path:
        return self.folder / "recfunnel.toml"

    @property
    def is_a_shop(self) -> bool:
        return (self.folder / "shop.json").exists()

    @cached_property
    def funnel(self) -> Funnel:
        return recfunnel.load(self.config)

    @cached_property
    def service(self) -> Client:
        return self.servers.enter_context(started([*RECFUNNEL, "serve"], self.folder))

    def users(self, count: int) -> list[str]:
        """Drawn from those who have a history."""
        return rng.choice(self._user_ids, count).tolist()

    def items(self, count: int) -> list[str]:
        return rng.choice(self._item_ids, count, replace=count > len(self._item_ids)).tolist()

    def add_click(self) -> None:
        """Gives a refresh something to do."""
        with EventLog(open_project(self.config).log_url) as log:
            log.add_events([Event(*self.users(1), *self.items(1), clicked=True, time=time.time())])

    def add_challenger(self) -> int:
        """Unless there is one. It is the champion's model once more, which saves a training."""
        registry = open_registry(self.config)
        if challenger := registry.aliased(CHALLENGER):
            return challenger.number
        client, champion = registry.client, registry.client.get_model_version(NAME, str(registry.get().number))
        source = client.get_model_version_download_uri(NAME, champion.version)
        twin = client.create_model_version(NAME, source, champion.run_id, {"recipe": champion.tags["recipe"]})
        client.set_registered_model_alias(NAME, CHALLENGER, twin.version)
        return int(twin.version)

    def add_current_challenger(self) -> None:
        """Or `gate` would first refresh it."""
        self.add_challenger()
        recfunnel.refresh(self.config)

    def promote_challenger(self) -> None:
        """Unless there is already a champion to roll back to."""
        if not open_registry(self.config).rollback_target():
            recfunnel.promote(self.add_challenger(), self.config)

    @cached_property
    def _user_ids(self) -> np.ndarray:
        snapshot = self.funnel.bundle.snapshot
        numbers = np.flatnonzero(snapshot.histories.ends > snapshot.histories.starts)
        return np.array(snapshot.users.vocabulary.ids(numbers))

    @cached_property
    def _item_ids(self) -> np.ndarray:
        return self.funnel.bundle.snapshot.items.table[ITEM].to_numpy().astype(str)

    def _write_questions(self) -> None:
        users = self.users(BATCH)
        slates = pl.DataFrame({REQUEST: range(BATCH), USER: users, ITEM: [self.items(SLATE) for _ in users]})
        slates.explode(ITEM).write_csv(self.folder / "asked-slates.csv")
        slates.select(USER).write_csv(self.folder / "asked-users.csv")
        pl.DataFrame({ITEM: self.items(BATCH)}).write_csv(self.folder / "asked-items.csv")


def run(folder: Path, *arguments: str, **environment: str) -> str:
    """What the command printed."""
    done = subprocess.run(
        [*RECFUNNEL, *arguments], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
