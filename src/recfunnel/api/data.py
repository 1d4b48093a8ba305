"""The user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.opening import DEFAULT_CONFIG, open_project

if TYPE_CHECKING:
    from recfunnel.validations.data import DataReport


def init(
    events: str | Path,
    users: str | Path | None = None,
    items: str | Path | None = None,
    *,
    config: str | Path = DEFAULT_CONFIG,
    clicks: str | Path | None = None,
    user: str | None = None,
    item: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    label: str | None = None,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    force: bool = False,
) -> Path:
    """Write a commented config from the files' columns, and return its path.

    The keywords settle what the files leave open, as the command's options do. `time` and `label` may be "none".
    """
    from recfunnel.components.data.survey import Hints, write_config

    files = {"events": events, "clicks": clicks, "users": users, "items": items}
    hints = Hints(user, item, time, time_format, label, tuple(columns), encoding)
    write_config(Path(config), {name: Path(path) for name, path in files.items() if path}, hints, force=force)
    return Path(config)


def validate(config: str | Path = DEFAULT_CONFIG) -> DataReport:
    """Check the data. The report says whether it passed."""
    project = open_project(config)
    from recfunnel.flows.inputs import on_disk
    from recfunnel.validations.data import validate_data

    return validate_data(on_disk(project, project.config), project.root)
