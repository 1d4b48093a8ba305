"""The user's files, wherever they are. Those on S3 are read from a copy, which is brought up to date first."""

import re
import zlib
from typing import Any

from recfunnel.components import storage
from recfunnel.components.config import Config
from recfunnel.components.data.reading import matching
from recfunnel.components.errors import UserError
from recfunnel.flows.project import Project

_S3 = "s3://"


def on_disk(project: Project, config: Config) -> Config:
    """The config with a path on this machine for each file."""
    settings = config.model_dump()
    sources = {name: settings[name] for name in ("events", "users", "items")} | {"clicks": settings["events"]["clicks"]}
    for name, source in sources.items():
        if source and source["path"].startswith(_S3):
            source["path"] = _copied(project, name, source["path"])
    return Config.model_validate(settings)


def written_at(project: Project, name: str, path: str) -> float:
    """When the newest file of the source `name` was written, as of its last reading."""
    if path.startswith(_S3):
        return max(file.stat().st_mtime for file in (project.folder("inputs") / name).rglob("*") if file.is_file())
    # Not the time of modification, which a copy or a download may set to the past.
    return max((project.root / file).stat().st_ctime for file in matching(project.root, path))


def _copied(project: Project, name: str, url: str) -> str:
    if not re.fullmatch(r"s3://[\w.-]+/.+", url):
        raise UserError(f"{name}.path should be s3://BUCKET/KEY or a glob, with keys in the AWS variables only.")
    folder, pattern = project.folder("inputs") / name, url.removeprefix(_S3)
    with storage.opened(url) as (store, _):
        found = store.glob(pattern, detail=True)
        if wanted := {key: (key, _stamp(info)) for key, info in found.items() if _is_data(key, info)}:
            storage.mirror(store, wanted, folder)
    if not wanted:
        raise UserError(f"No file matches {url}.")
    return str(folder.relative_to(project.root) / pattern)


def _is_data(key: str, info: dict[str, Any]) -> bool:
    """Consoles make an empty object for each folder."""
    return info["type"] == "file" and not key.endswith("/")


def _stamp(info: dict[str, Any]) -> storage.Stamp:
    """S3 counts whole seconds, so a fraction of a millisecond from the ETag tell apart two uploads within one."""
    nanoseconds = int(info["LastModified"].timestamp()) * 10**9 + zlib.crc32(info["ETag"].encode()) % 10**6
    return storage.Stamp(info["size"], nanoseconds)
