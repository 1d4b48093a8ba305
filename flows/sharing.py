"""The folders of a project's state that follow its flows from one machine to another, through `storage.url`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recfunnel.components import storage
from recfunnel.flows.project import Project


def fetch(project: Project, name: str) -> Path:
    """The folder as any machine last published it."""
    url = project.config.storage.place(name)
    return storage.fetch(url, project.folder(name)) if url else project.folder(name)


def publish(project: Project, name: str) -> None:
    if url := project.config.storage.place(name):
        storage.publish(project.state / name, url)


@contextmanager
def borrowed(project: Project, name: str) -> Iterator[Path]:
    """The folder, for one process at a time to read and change."""
    with project.lock(name) as lock:
        yield fetch(project, name)
        lock.confirm()
        publish(project, name)
