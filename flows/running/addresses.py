"""Where the servers of a running `recfunnel up` are."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from recfunnel.components.errors import UserError
from recfunnel.flows.project import Project, replace_text

_LOCK = "servers"


@contextmanager
def claimed(project: Project) -> Iterator[None]:
    """For as long as `up` runs."""
    with project.local_lock(_LOCK).if_free() as is_alone:
        if not is_alone:
            raise UserError("`recfunnel up` is already running for this project.")
        _file(project).unlink(missing_ok=True)
        try:
            yield
        finally:
            _file(project).unlink(missing_ok=True)


def publish(project: Project, addresses: Mapping[str, str]) -> None:
    replace_text(_file(project), json.dumps(addresses))


def read(project: Project) -> dict[str, str]:
    """Empty unless `up` is running. A killed one leaves the file, but not its lock."""
    with project.local_lock(_LOCK).if_free() as is_down, suppress(FileNotFoundError):
        return {} if is_down else dict(json.loads(_file(project).read_text()))
    return {}


def _file(project: Project) -> Path:
    return project.folder("service") / "addresses.json"
