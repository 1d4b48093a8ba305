import json
import shutil

import pytest

from recfunnel.components.bundle import Bundle
from recfunnel.components.errors import UserError
from recfunnel.components.funnel import Funnel
from recfunnel.components.request import Request


@pytest.fixture
def copy(bundle_folder, tmp_path):
    return shutil.copytree(bundle_folder, tmp_path / "odd [name] é")


def test_a_bundle_answers_the_same_after_another_round_trip(funnel, copy, tmp_path):
    Bundle.load(copy).save(tmp_path / "again")
    requests = [Request(user) for user in funnel.bundle.snapshot.users.table.to_series()[:20]]
    assert Funnel.load(tmp_path / "again").recommend(requests, 10) == funnel.recommend(requests, 10)


def test_a_bundle_holds_no_column_of_the_users_file_but_the_id(funnel):
    assert funnel.bundle.snapshot.users.table.columns == ["user_id"]


def test_a_bundle_holds_no_pickle(bundle_folder):
    suffixes = {path.suffix for path in bundle_folder.rglob("*") if path.is_file()}
    assert suffixes == {".json", ".npy", ".parquet", ".safetensors", ".faiss"}


@pytest.mark.parametrize("name", ["ranker.safetensors", "snapshot/histories/items.npy", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_damage_is_refused(copy, name, damage):
    damage(copy / name)
    with pytest.raises(UserError, match="damaged"):
        Bundle.load(copy)


def test_a_later_format_is_refused(copy):
    manifest = copy / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 999}))
    with pytest.raises(UserError, match="later recfunnel"):
        Bundle.load(copy)
