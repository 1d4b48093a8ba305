import polars as pl
import pytest

from recfunnel import UserError
from recfunnel.api.opening import open_registry
from recfunnel.api.running import refresh
from recfunnel.components.bundle import Bundle
from recfunnel.flows import pruning
from recfunnel.flows.catching_up import catch_up
from recfunnel.flows.validation import check_drift, validate
from recfunnel.serving.lineup import CHALLENGER, CHAMPION, NAME
from tests.flows.helpers import add_events, add_version


@pytest.fixture
def registry(project_copy):
    return open_registry(project_copy.config)


def test_both_arms_get_the_new_data_once_and_no_version_is_made(project_copy, registry):
    assert refresh(project_copy.config) == []
    registry.client.set_registered_model_alias(NAME, CHALLENGER, str(add_version(registry).number))
    add_events(project_copy)
    assert [refresh(project_copy.config), refresh(project_copy.config)] == [[1, 2], []]

    lineup = registry.lineup()
    assert (lineup.champion.version, lineup.challenger.version, len(registry.versions())) == (1, 2, 2)
    for version in registry.versions():
        fresh, original = registry.bundle_folder(version), registry.original_folder(version)
        assert Bundle.load(fresh).snapshot.end == Bundle.load(original).snapshot.end + 86_400
        assert (fresh / "ranker.safetensors").samefile(original / "ranker.safetensors")


def test_two_versions_of_one_run_are_both_refreshed(project_copy, registry):
    source = registry.client.get_model_version_download_uri(NAME, "1")
    twin = registry.client.create_model_version(NAME, source, registry.get().run_id)
    registry.client.set_registered_model_alias(NAME, CHALLENGER, twin.version)
    add_events(project_copy)
    assert refresh(project_copy.config) == [1, 2]


def test_a_version_that_gets_an_alias_catches_up_with_the_data_each_time(project_copy, registry):
    second = add_version(registry)
    add_events(project_copy)
    refresh(project_copy.config)
    registry.client.set_registered_model_alias(NAME, CHALLENGER, "2")
    catch_up(registry)
    assert registry.data_of(second).fingerprint == registry.data_of(registry.get(1)).fingerprint

    registry.client.delete_registered_model_alias(NAME, CHALLENGER)
    add_events(project_copy)
    catch_up(registry)
    assert refresh(project_copy.config) == [1]
    registry.client.set_registered_model_alias(NAME, CHAMPION, "2")
    catch_up(registry)
    assert registry.data_of(second).fingerprint == registry.data_of(registry.get(1)).fingerprint


def test_a_broken_export_is_not_served_until_it_is_accepted(project_copy, registry):
    path = project_copy.folder / "events.csv"
    pl.read_csv(path).with_columns(clicked=(pl.int_range(pl.len()) % 10 > 0).cast(pl.Int8)).write_csv(path)
    with pytest.raises(UserError, match="--accept-data"):
        refresh(project_copy.config)
    assert registry.lineup().champion.refresh is None

    check_drift(registry, validate(registry.project)[0], accept=True)
    assert refresh(project_copy.config) == [1]


def test_a_replaced_refresh_is_kept_a_while(project_copy, registry, monkeypatch):
    folders = []
    for _ in range(2):
        add_events(project_copy)
        refresh(project_copy.config)
        folders.append(registry.bundle_folder(registry.get()))
    assert [folder.exists() for folder in folders] == [True, True]

    monkeypatch.setattr(pruning, "_GRACE_SECONDS", 0)
    pruning.prune(registry)
    assert [folder.exists() for folder in folders] == [False, True]
    Bundle.load(folders[-1])
