"""The bundles that this machine has fetched from a remote store."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from recfunnel.components.manifest import verify

KEPT = 6
"""For both arms: the bundle as trained, the refresh that is served, and the one before it."""


@dataclass(frozen=True)
class Downloads:
    """Only the most recently used are kept. A process that has mapped a deleted one goes on reading it."""

    folder: Path

    def get(self, run_id: str, refresh: str | None, fetch_into: Callable[[Path], Path]) -> Path:
        bundle, scratch = self._place(run_id, refresh), self.folder / ".partial"
        with FileLock(self.folder / ".lock"):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            if not bundle.exists():
                verify(fetched := fetch_into(scratch))  # A damaged copy would be kept for good.
                fetched.rename(bundle)
            os.utime(bundle)
            for old in sorted(self.folder.glob("[!.]*"), key=lambda each: each.stat().st_mtime_ns)[:-KEPT]:
                self._delete(old)
        return bundle

    def discard(self, run_id: str, refresh: str | None = None) -> None:
        """That refresh, or else all of the run's."""
        if bundles := list(self.folder.glob(self._place(run_id, refresh).name + "*")):
            with FileLock(self.folder / ".lock"):
                for bundle in filter(Path.exists, bundles):
                    self._delete(bundle)

    def _place(self, run_id: str, refresh: str | None) -> Path:
        return self.folder / (f"{run_id}-{Path(refresh).name}" if refresh else run_id)

    def _delete(self, bundle: Path) -> None:
        """A kill must not leave half a bundle in its place."""
        shutil.rmtree(trash := self.folder / ".trash", ignore_errors=True)
        shutil.rmtree(bundle.rename(trash))
