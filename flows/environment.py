"""Prefect and MLflow take some settings only from the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defaults(**variables: str) -> Iterator[None]:
    """Set those that the user has not, and take them back, so that one process can train two projects."""
    added = {name: value for name, value in variables.items() if not os.environ.get(name)}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
