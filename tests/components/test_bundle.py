import json
import shutil
import time

import numpy as np
import pytest

from recfunnel.components import manifest
from recfunnel.components.bundle import Bundle
from recfunnel.components.errors import UserError
from recfunnel.components.funnel import Funnel
from recfunnel.components.learning.dots import dots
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
    assert suffixes == {".json", ".npy", ".arrow", ".safetensors", ".faiss"}


@pytest.mark.parametrize("name", ["ranker.safetensors", "snapshot/histories/items.npy", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_damage_is_refused(copy, name, damage):
    damage(copy / name)
    with pytest.raises(UserError, match="damaged"):
        Bundle.load(copy)


def test_after_a_check_only_the_files_touched_since_are_read(copy):
    began = time.time()
    manifest.verify(copy)
    (copy / "ranker.safetensors").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"ranker\.safetensors changed"):
        manifest.verify(copy, whole_at=began)
    manifest.verify(copy, whole_at=began + 3600)
    (copy / "config.json").unlink()
    with pytest.raises(UserError, match=r"cannot read .*config\.json"):
        manifest.verify(copy, whole_at=began + 3600)


def test_a_later_format_is_refused(copy):
    path = copy / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 999}))
    with pytest.raises(UserError, match="later recfunnel"):
        Bundle.load(copy)


def test_one_flipped_bit_in_any_file_is_refused(copy):
    for path in [path for path in copy.rglob("*") if path.is_file() and path.name != "manifest.json"]:
        whole = path.read_bytes()
        middle = len(whole) // 2
        path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
        with pytest.raises(UserError, match=f"{path.name} changed"):
            Bundle.load(copy)
        path.write_bytes(whole)


def test_a_setting_that_this_release_lacks_is_named(copy):
    config = json.loads((copy / "config.json").read_text())
    config["serving"]["colour"] = "red"
    (copy / "config.json").write_text(json.dumps(config))
    manifest.seal(copy)
    with pytest.raises(UserError, match=r"(?s)another release.*serving: unknown key 'colour'"):
        Bundle.load(copy)


def test_shared_weights_are_one_file_whose_damage_is_not_sealed_in(funnel, copy, tmp_path):
    funnel.bundle.save(tmp_path / "sound", weights_from=copy)
    assert (tmp_path / "sound" / "ranker.safetensors").samefile(copy / "ranker.safetensors")
    assert Funnel.load(tmp_path / "sound").recommend([Request()], 10) == funnel.recommend([Request()], 10)
    (copy / "ranker.safetensors").write_bytes(b"damaged")
    funnel.bundle.save(tmp_path / "later", weights_from=copy)
    with pytest.raises(UserError, match="damaged"):
        Bundle.load(tmp_path / "later")


def test_a_large_catalogues_rounded_vectors_score_nearly_the_same(funnel):
    exact, items = funnel.bundle, funnel.bundle.catalog.table["item_id"].to_list()
    config = exact.config.updated(recall={"exact_up_to": 10})
    rounded = Bundle.assemble(config, exact.snapshot, exact.recaller.retriever.model, exact.student, exact.ranker)
    assert rounded.student_vectors.nbytes == exact.student_vectors.nbytes / 2
    [ours], [theirs] = (Funnel(each).prerank([Request("u0001")], [items]) for each in (rounded, exact))
    assert ours.scores == pytest.approx(theirs.scores, abs=0.01)


def test_every_finite_float16_keeps_its_value_in_a_dot_product():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    table = halves[np.isfinite(halves), None]
    assert np.array_equal(dots(np.ones((1, 1), np.float32), table, np.arange(len(table))[None]), table.T)
