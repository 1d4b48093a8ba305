"""Kits on their way to the workers."""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from recfunnel.components import storage
from recfunnel.components.durations import DAY
from recfunnel.components.splitting import Kit
from recfunnel.flows.cluster.remote import Parcel
from recfunnel.flows.project import Project

_ABANDONED_SECONDS = 2 * DAY


@contextmanager
def shipped(kit: Kit, project: Project) -> Iterator[Parcel]:
    """Local workers map the folder itself. The name begins with the time, by which `sweep` judges it."""
    name, shared = f"{int(time.time())}-{uuid.uuid4().hex}", _shared_place(project)
    with TemporaryDirectory(prefix=name, dir=project.folder("dask")) as folder, ExitStack() as stack:
        kit.save(Path(folder))
        if url := shared and f"{shared}/{name}":
            stack.callback(storage.remove, url)
            storage.publish(Path(folder), url)
        yield Parcel(type(kit), url or Path(folder))


def sweep(project: Project) -> None:
    """Remove what killed commands left."""
    for place in filter(None, [str(project.folder("dask")), _shared_place(project)]):
        with storage.opened(place) as (store, root), suppress(FileNotFoundError):
            for path in store.ls(root, detail=False):
                began = Path(path).name.partition("-")[0]
                if began.isdigit() and time.time() - int(began) > _ABANDONED_SECONDS:
                    store.rm(path, recursive=True)


def _shared_place(project: Project) -> str | None:
    return project.config.dask.address and project.config.storage.place("dask")
