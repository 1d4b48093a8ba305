"""Folders that several machines share, through S3-compatible storage or a common mount.

A published folder is an index, which is replaced last, and one object for each version of each file. So a kill
leaves the earlier copy whole. As in rsync, a file with the same size and time is taken to be the same.
"""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from recfunnel.components.errors import Outage, UserError

_INDEX = "index.json"


class Stamp(NamedTuple):
    size: int
    written_ns: int


def publish(folder: Path, url: str) -> None:
    """Make `url` a copy of the folder, which may be absent. One process at a time may publish there."""
    stamps = _stamps(folder)
    with opened(url) as (store, root):
        names = {_object(root, name, stamp): name for name, stamp in stamps.items()}
        # On a mount, a kill can leave a short file under its final name.
        sizes = {key: info["size"] for key, info in store.find(f"{root}/files", detail=True).items()}
        if new := [key for key, name in names.items() if sizes.get(key) != stamps[name].size]:
            store.put([str(folder / names[key]) for key in new], new)
        store.pipe_file(f"{root}/{_INDEX}.draft", json.dumps(stamps).encode())
        store.mv(f"{root}/{_INDEX}.draft", f"{root}/{_INDEX}")
        for key in sizes.keys() - names.keys():
            store.rm_file(key)


def fetch(url: str, folder: Path) -> Path:
    """Make the folder a copy of what is published. If nothing ever was, it is left as it is."""
    with opened(url) as (store, root):
        try:
            index = json.loads(store.cat_file(f"{root}/{_INDEX}"))
        except FileNotFoundError:
            return folder
        stamps = {name: Stamp(*stamp) for name, stamp in index.items()}
        mirror(store, {name: (_object(root, name, stamp), stamp) for name, stamp in stamps.items()}, folder)
    return folder


def remove(url: str) -> None:
    with opened(url) as (store, root), suppress(FileNotFoundError):
        store.rm(root, recursive=True)


def mirror(store: Any, wanted: Mapping[str, tuple[str, Stamp]], folder: Path) -> None:
    """Leave in the folder only the `wanted` names, each with its object's content and its stamp's time."""
    if strays := [name for name in wanted if name.startswith("/") or ".." in name.split("/")]:
        raise UserError(f"'{strays[0]}' cannot be the name of a file.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        held = _stamps(folder)
        drafts = {name: f"{scratch}/{n}" for n, name in enumerate(wanted) if held.get(name) != wanted[name][1]}
        if drafts:
            store.get([wanted[name][0] for name in drafts], list(drafts.values()))
        for name in held.keys() - wanted.keys():
            (folder / name).unlink()
        for name, draft in drafts.items():
            os.utime(draft, ns=(wanted[name][1].written_ns,) * 2)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(draft).replace(folder / name)


@contextmanager
def opened(url: str) -> Iterator[tuple[Any, str]]:
    """An fsspec file system and the path in it. Whatever goes wrong in the block is one message."""
    from fsspec import url_to_fs

    options = {"use_listings_cache": False} if url.startswith("s3:") else {"auto_mkdir": True}
    require_extra(url)
    try:
        yield url_to_fs(url, **options)
    except UserError:
        raise
    except Exception as error:  # botocore's errors share no base with the system's.
        raise Outage(f"Cannot use {url}: {error}") from error


def require_extra(url: str | None) -> None:
    if url and url.startswith("s3:") and not all(map(find_spec, ("s3fs", "boto3"))):
        raise UserError(f"{url} needs the `s3` extra: pip install s3fs boto3.")


def _stamps(folder: Path) -> dict[str, Stamp]:
    found = {path.relative_to(folder).as_posix(): path.stat() for path in folder.rglob("*") if path.is_file()}
    return {name: Stamp(stat.st_size, stat.st_mtime_ns) for name, stat in found.items()}


def _object(root: str, name: str, stamp: Stamp) -> str:
    return f"{root}/files/{name}.{stamp.size}.{stamp.written_ns}"
