"""A bundle's format version, and a checksum of each of its files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import xxhash
from pydantic import BaseModel, ValidationError

from recfunnel.components.errors import UserError, require_format
from recfunnel.components.links import link

FORMAT = 1
_MANIFEST = "manifest.json"
_CLOCK_SLACK = 2  # Seconds. Some file systems round a file's time down.


class _AnyManifest(BaseModel):
    format: int


class _Manifest(_AnyManifest):
    checksums: dict[str, str]


def seal(folder: Path, known: Mapping[str, str] | None = None) -> None:
    """Files whose checksums are `known` are not read."""
    (folder / _MANIFEST).unlink(missing_ok=True)
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    checksums = {name: (known or {}).get(name) or _checksum(folder / name) for name in names}
    (folder / _MANIFEST).write_text(_Manifest(format=FORMAT, checksums=checksums).model_dump_json(indent=2))


def share(source: Path, pattern: str, folder: Path) -> dict[str, str]:
    """Links some files of a sealed folder into another, and returns the checksums that they were sealed with."""
    checksums = {name: checksum for name, checksum in _read(source).checksums.items() if Path(name).match(pattern)}
    for name in checksums:
        link(source / name, folder / name)
    return checksums


def verify(folder: Path, whole_at: float = 0) -> None:
    """If a check that began at the time `whole_at` has passed, only the files touched since then are read."""
    try:
        changed = [
            name
            for name, checksum in _read(folder).checksums.items()
            if (folder / name).stat().st_ctime >= whole_at - _CLOCK_SLACK and _checksum(folder / name) != checksum
        ]
    except OSError as error:
        raise UserError(f"The bundle {folder} is damaged: cannot read {error.filename}.") from error
    if changed:
        raise UserError(f"The bundle {folder} is damaged: {', '.join(changed)} changed since it was written.")


def _read(folder: Path) -> _Manifest:
    text = (folder / _MANIFEST).read_bytes()
    try:
        require_format(f"The bundle {folder}", _AnyManifest.model_validate_json(text).format, FORMAT)
        return _Manifest.model_validate_json(text)
    except ValidationError as error:
        raise UserError(f"The bundle {folder} is damaged: its manifest is not valid.") from error


def _checksum(path: Path) -> str:
    """XXH3 keeps up with reading. A cryptographic hash would prove no more, as it would lie beside the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
