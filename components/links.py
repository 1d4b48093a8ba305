"""Bundles are large and never change, so their files are shared and not copied."""

import os
import shutil
from pathlib import Path


def link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Another file system, or one with no hard links.
        shutil.copy(source, target)
