"""Looks at a user's files and drafts their config, with the reason for each choice."""

import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from recfunnel.components.config.sources import FileSource
from recfunnel.components.data import metarank
from recfunnel.components.data.loading import Sources
from recfunnel.components.data.reading import EncodingError, read_files, stacked
from recfunnel.components.data.source import Source
from recfunnel.components.data.survey.behaviour import choose_context, choose_exclude, skip_incomplete_events
from recfunnel.components.data.survey.draft import Draft, Hints, Section
from recfunnel.components.data.survey.features import choose_features
from recfunnel.components.data.survey.labels import choose_filter, choose_label
from recfunnel.components.data.survey.roles import choose_click_roles, choose_roles
from recfunnel.components.errors import UserError

__all__ = ["Hints", "write_config"]


def write_config(path: Path, files: Mapping[str, Path], hints: Hints, *, force: bool = False) -> None:
    """`files` has the "events" and any of "clicks", "users" and "items"."""
    if path.exists() and not force:
        raise UserError(f"{path} already exists. Pass --force to replace it.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_survey(path.parent.resolve(), files, hints).toml(), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    except ValidationError as error:
        raise UserError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}. Check the options.") from error


def _survey(root: Path, files: Mapping[str, Path], hints: Hints) -> Draft:
    draft = Draft()
    events = draft["events"]
    log = _open(root, files["events"], "events", events, hints)
    choose_roles(log, events, hints)
    if "clicks" in files:
        if hints.label:
            raise UserError("--label and --clicks each say what was clicked. Pass only one.")
        clicks = _open(root, files["clicks"], "clicks", draft["events.clicks"], hints)
        choose_click_roles(clicks, draft["events.clicks"], events)
        events.remark("Each row is an impression. It counts as clicked if the file below has its click.")
    else:
        choose_label(log, events, hints)
    choose_filter(log, events)

    # The rest is judged on the events as training will see them.
    read = Sources.read(draft.config(), root, every_column=True).events
    choose_context(read, events)
    for name, role in (("users", "user"), ("items", "item")):
        if name in files:
            choose_features(_open(root, files[name], name, draft[name], hints), draft[name], read, role)
        elif metarank.KIND in log.header:
            table = _open(root, files["events"], name, draft[name], hints)
            if table.text.is_empty():
                del draft[name]
            else:
                choose_features(table, draft[name], read, role)
    skip_incomplete_events(read, draft["checks"])
    choose_exclude(read, draft["serving"], events)
    return draft


def _open(root: Path, path: Path, name: str, section: Section, hints: Hints) -> Source:
    """Reads the file, and puts in the section what it takes to read it again."""
    is_elsewhere = path.is_absolute() and not path.resolve().is_relative_to(root)
    section.set("path", str(path) if is_elsewhere else os.path.relpath(path.parent.resolve() / path.name, root))
    if name == "events" and hints.columns:
        section.set("columns", list(hints.columns), "the file has no header row")

    def read() -> Source:
        source = FileSource.model_validate(section.values)
        return Source(name, source.path, stacked(read_files(root, source, name)))

    try:
        return read()
    except EncodingError:
        if not hints.encoding:
            raise UserError(f"{path} is not UTF-8 text. Name its encoding, as in --encoding cp1252.") from None
        section.set("encoding", hints.encoding)
        return read()
