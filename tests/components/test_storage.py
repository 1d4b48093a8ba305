import json
import os
import shutil

import pytest
from pydantic import ValidationError

from recfunnel import UserError
from recfunnel.components import storage
from recfunnel.components.config.storage import StorageSettings


@pytest.fixture(params=["mount", pytest.param("s3", marks=pytest.mark.slow)])
def url(request, tmp_path):
    return f"{request.getfixturevalue('bucket')}/a job" if request.param == "s3" else f"file://{tmp_path}/a mount"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def read(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_fetched_folder_follows_the_published_one_and_moves_only_what_changed(url, tmp_path):
    ours, theirs = write(tmp_path / "a [1]", {"kept": "1", "step/changed": "2", "gone*": ""}), tmp_path / "b [2]"
    storage.publish(ours, url)
    assert read(storage.fetch(url, theirs)) == read(ours)
    kept = (theirs / "kept").stat().st_ino

    write(ours, {"step/changed": "22", "step/new": "3"})
    (ours / "gone*").unlink()
    storage.publish(ours, url)
    assert read(storage.fetch(url, theirs)) == read(ours)
    assert (theirs / "kept").stat().st_ino == kept
    with storage.opened(url) as (store, root):
        assert len(store.find(root)) == 1 + len(read(ours))

    shutil.rmtree(ours)
    storage.publish(ours, url)
    assert read(storage.fetch(url, theirs)) == {}


def test_a_folder_is_left_alone_while_nothing_is_published(url, tmp_path):
    storage.publish(write(tmp_path / "a", {"old": "1"}), url)
    for _ in range(2):
        storage.remove(url)
    assert read(storage.fetch(url, write(tmp_path / "b", {"mine": "2"}))) == {"mine": "2"}


def test_an_interrupted_upload_leaves_the_earlier_copy(url, tmp_path, monkeypatch):
    storage.publish(write(tmp_path / "a", {"weights": "1"}), url)
    with monkeypatch.context() as patch:
        patch.setattr(storage.json, "dumps", lambda _: os.read(-1, 1))
        with pytest.raises(UserError):
            storage.publish(write(tmp_path / "a", {"weights": "22"}), url)
    assert read(storage.fetch(url, tmp_path / "b")) == {"weights": "1"}


def test_a_file_that_a_kill_cut_short_is_uploaded_again(tmp_path):
    url = f"file://{tmp_path}/mount"
    storage.publish(write(tmp_path / "a", {"weights": "whole"}), url)
    next(tmp_path.glob("mount/files/*")).write_text("wh")
    storage.publish(tmp_path / "a", url)
    assert read(storage.fetch(url, tmp_path / "b")) == {"weights": "whole"}


def test_a_name_cannot_leave_the_folder(tmp_path):
    write(tmp_path / "mount", {"index.json": json.dumps({"../outside": [1, 1]}), "outside.1.1": "1", "files/x": ""})
    with pytest.raises(UserError, match="cannot be the name"):
        storage.fetch(f"file://{tmp_path}/mount", tmp_path / "copy")


@pytest.mark.slow
def test_a_missing_bucket_is_one_message(bucket, tmp_path):
    with pytest.raises(UserError, match="bucket does not exist"):
        storage.publish(write(tmp_path / "a", {"file": "1"}), f"{bucket}-typo/job")


@pytest.mark.parametrize(
    "url", ["s3://key:secret@bucket/a", "s3://bucket/a?key=secret", "file://", "file://a", "a", ""]
)
def test_the_config_takes_no_other_address(url):
    with pytest.raises(ValidationError, match="s3://BUCKET"):
        StorageSettings(url=url)
