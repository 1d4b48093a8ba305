import os

import pytest

from recfunnel import UserError
from recfunnel.components import manifest
from recfunnel.serving.downloads import KEPT, Downloads


def whole(into):
    (folder := into / "bundle").mkdir()
    (folder / "weights").write_text("1")
    manifest.seal(folder)
    return folder


def cut_short(into):
    (folder := whole(into)).joinpath("weights").unlink()
    return folder


def test_the_least_recently_used_bundles_go(tmp_path):
    downloads = Downloads(tmp_path / "downloads")
    original, refreshes = downloads.get("run", None, whole), []
    for hour in range(3 * KEPT):
        refreshes.append(downloads.get("run", f"refreshes/{hour:02}", whole))
        os.utime(refreshes[-1], (hour, hour))
        assert downloads.get("run", None, pytest.fail) == original
    assert {path.parent for path in tmp_path.rglob("weights")} == {original, *refreshes[1 - KEPT :]}
    downloads.discard("run")
    assert not list(tmp_path.rglob("weights"))


def test_a_damaged_download_is_not_kept(tmp_path):
    downloads = Downloads(tmp_path)
    with pytest.raises(UserError, match="damaged"):
        downloads.get("run", None, cut_short)
    manifest.verify(downloads.get("run", None, whole))
