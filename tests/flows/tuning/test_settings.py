import errno
import os
import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest

from recfunnel.components.config import Config
from recfunnel.components.errors import UserError
from recfunnel.flows.tuning import settings
from recfunnel.flows.tuning.space import STAGES

COMMENTED = """\
# Our café.
[recall]
width   = 32  # Small on purpose.

# The log.
[events]
path = 'events.csv'
"""
DIALS = {key: dial for stage in STAGES for dials in stage.models.values() for key, dial in dials.items()}


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_values_change(tmp_path, mark, newline):
    path = tmp_path / "recfunnel.toml"
    path.write_text(mark + COMMENTED, "utf-8", newline=newline)
    settings.write(path, {"recall.width": 48, "teacher.dropout": 0.1})
    expected = mark + COMMENTED.replace("32", "48") + "\n[teacher]\ndropout = 0.1\n"
    assert path.read_bytes().decode() == expected.replace("\n", newline)


@pytest.mark.parametrize(
    "recall", ["recall.width = 32", "recall = { width = 32 }", "recall.width = 32\nrecall.damping = 1"]
)
def test_every_way_to_write_a_section_is_edited(tmp_path, recall):
    path, text = tmp_path / "recfunnel.toml", f"{recall}\nevents.path = 'events.csv'"
    path.write_text(text)
    settings.write(path, {"teacher.width": 8, "recall.width": 48, "recall.learning_rate": 1e-5})
    expected = tomllib.loads(text) | {"teacher": {"width": 8}}
    expected["recall"] |= {"width": 48, "learning_rate": 1e-5}
    assert tomllib.loads(path.read_text()) == expected


def test_a_linked_private_config_stays_so(tmp_path):
    target, link = tmp_path / "real.toml", tmp_path / "recfunnel.toml"
    target.write_text(COMMENTED, "utf-8")
    target.chmod(0o600)
    link.symlink_to(target)
    settings.write(link, {"recall.width": 48})
    assert "= 48" in target.read_text("utf-8")
    assert target.stat().st_mode & 0o777 == 0o600
    assert set(tmp_path.iterdir()) == {target, link}


def test_a_config_that_cannot_be_replaced_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "recfunnel.toml"
    path.write_text(COMMENTED, "utf-8")
    settings.require_writable(path)
    assert path.read_text("utf-8") == COMMENTED
    monkeypatch.setattr(Path, "replace", Mock(side_effect=OSError(errno.EBUSY, os.strerror(errno.EBUSY))))
    with pytest.raises(UserError, match="Tune a copy"):
        settings.require_writable(path)


@pytest.mark.parametrize("shift", [-1, 1])
def test_search_after_search_stays_within_what_the_config_allows(shift):
    config = first = Config.model_validate({"events": {"path": "events.csv"}})
    for _ in range(10):
        moved = {key: dial(settings.value_of(config, key), shift) for key, dial in DIALS.items()}
        config = settings.applied(config, moved)
    assert all(shift * (settings.value_of(config, key) - settings.value_of(first, key)) >= 0 for key in DIALS)
    assert config != first
