"""A bundle's format version, and a checksum of each of its files."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from recfunnel.components.errors import UserError

FORMAT = 1
_MANIFEST = "manifest.json"


class _Manifest(BaseModel):
    format: int
    checksums: dict[str, str]


def seal(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in files}
    (folder / _MANIFEST).write_text(_Manifest(format=FORMAT, checksums=checksums).model_dump_json(indent=2))


def verify(folder: Path) -> None:
    try:
        manifest = _Manifest.model_validate_json((folder / _MANIFEST).read_bytes())
        if manifest.format > FORMAT:
            raise UserError(f"The bundle {folder} was written by a later recfunnel. Upgrade to open it.")
        changed = [name for name, checksum in manifest.checksums.items() if _checksum(folder / name) != checksum]
    except OSError as error:
        raise UserError(f"The bundle {folder} is damaged: cannot read {error.filename}.") from error
    except ValidationError as error:
        raise UserError(f"The bundle {folder} is damaged: its manifest is not valid.") from error
    if changed:
        raise UserError(f"The bundle {folder} is damaged: {', '.join(changed)} changed since it was written.")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
