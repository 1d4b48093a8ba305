"""Settings by dotted key, such as `recall.width`: in a config, and in the user's file."""

import shutil
import tempfile
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import tomlkit

from recfunnel.components.config import Config
from recfunnel.components.errors import UserError

Settings = Mapping[str, float]

_BYTE_ORDER_MARK = "\ufeff"


def value_of(config: Config, key: str) -> float:
    value: float = attrgetter(key)(config)
    return value


def applied(config: Config, settings: Settings) -> Config:
    sections = config.model_dump()
    _assign(sections, settings)
    return Config.model_validate(sections)


def write(path: Path, settings: Settings) -> None:
    """Edit the file as it is now, keeping all else in it. It changes whole or not at all."""
    target = path.resolve()
    text = target.read_bytes().decode()
    mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    document = tomlkit.parse(text.removeprefix(mark).replace("\r\n", "\n"))
    _assign(document, settings)
    with tempfile.TemporaryDirectory(prefix=".recfunnel-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        draft.write_text(mark + document.as_string(), "utf-8", newline="\r\n" if "\r\n" in text else "\n")
        shutil.copymode(target, draft)
        draft.replace(target)


def require_writable(path: Path) -> None:
    """By trying: a file that is mounted into a container cannot be replaced, whatever its permissions say."""
    try:
        write(path, {})
    except OSError as error:
        raise UserError(
            f"`tune` writes its results to {path}, and cannot: {error.strerror}. Tune a copy, with --config."
        ) from error


def _assign(sections: dict[str, Any], settings: Settings) -> None:
    for key, value in settings.items():
        section, name = key.split(".")
        sections.setdefault(section, {})
        sections[section][name] = value
