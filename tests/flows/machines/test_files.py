import shutil
import time

import polars as pl
import pytest

from recfunnel import UserError
from recfunnel.api.opening import open_project, open_registry
from recfunnel.components import storage
from recfunnel.components.bundle import Bundle
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.log.records import ItemNews
from recfunnel.components.log.store import EventLog
from recfunnel.flows import inputs
from recfunnel.flows.dataset import with_log
from recfunnel.flows.refresh import refresh
from recfunnel.serving.lineup import CHAMPION, NAME
from tests.flows.helpers import add_events, add_version
from tests.projects import free_port
from tests.servers import SECRET_KEY


def read(machine):
    project = open_project(machine.config)
    return with_log(project, load_dataset(inputs.on_disk(project, project.config), project.root))


@pytest.mark.slow
def test_a_glob_on_s3_reads_what_is_there_now(cluster):
    machine, events = cluster.machine("a"), pl.read_csv(cluster.export.folder / "events.csv")
    assert len(read(machine).events) == len(events)
    events.head(500).write_csv(cluster.export.folder / "events-2.csv")
    cluster.upload()
    with storage.opened(cluster.bucket) as (store, root):
        store.rm_file(f"{root}/export/events.csv")
    assert len(read(machine).events) == 500


@pytest.mark.slow
def test_a_row_that_changes_after_its_upsert_wins_on_any_machine(cluster, postgres):
    cluster.settings["log"] = {"url": postgres.new_log_url()}
    path = cluster.export.folder / "items.csv"
    items = pl.read_csv(path)

    def brand_on(machine):
        return read(cluster.machine(machine)).items.filter(item_id=items["item_id"][0])["brand"].item()

    brand_on("a")
    with EventLog(cluster.settings["log"]["url"]) as log:
        log.upsert_items([ItemNews(items["item_id"][0], {"brand": "upserted"}, None)])
    assert brand_on("b") == "upserted"
    time.sleep(1)  # S3 dates a file to the second.
    items.with_columns(brand=pl.lit("exported")).write_csv(path)
    cluster.upload()
    assert brand_on("c") == "exported"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("{bucket}/absent/*.csv", "No file matches s3://"),
        ("{bucket}-typo/events.csv", "s3://bucket-.*-typo"),
        (f"s3://shop:{SECRET_KEY}@bucket/events.csv", "AWS variables"),
    ],
)
def test_a_bad_path_is_one_message(cluster, path, message):
    cluster.settings["events"]["path"] = path.format(bucket=cluster.bucket)
    with pytest.raises(UserError, match=message) as caught:
        read(cluster.machine("a"))
    assert SECRET_KEY not in str(caught.value)


def test_storage_that_is_added_later_takes_the_new_versions_and_the_old_stay_usable(project_copy, tmp_path):
    project_copy.config.write_text(f'{project_copy.config.read_text()}[storage]\nurl = "file://{tmp_path}/a mount"\n')
    second = add_version(open_registry(project_copy.config))
    registry = open_registry(project_copy.config)
    assert registry.original_folder(second).is_relative_to(tmp_path / "a mount")
    assert registry.evaluation(registry.get(1)) == registry.evaluation(second)
    assert registry.client.get_run(second.run_id).info.experiment_id == registry.experiment().experiment_id


@pytest.mark.slow
def test_a_store_that_is_down_is_one_message(project_copy, bucket):
    project_copy.config.write_text(f'{project_copy.config.read_text()}[storage]\nurl = "{bucket}"\n')
    add_version(open_registry(project_copy.config))
    down = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}
    assert "Could not connect" in project_copy.fail("refresh", **down)


def test_a_project_that_is_given_another_log_still_knows_whom_it_forgot(untrained_project, tmp_path, monkeypatch):
    with EventLog(open_project(untrained_project.config).log_url) as log:
        log.forget("user")
    monkeypatch.setenv("RECFUNNEL_LOG_URL", f"sqlite:///{tmp_path / 'another.db'}")
    with EventLog(open_project(untrained_project.config).log_url) as log:
        assert log.forgotten(["user"], 0) == {"user"}


@pytest.mark.slow
def test_a_refresh_travels_without_its_weights(project_copy, bucket):
    project_copy.config.write_text(f'{project_copy.config.read_text()}[storage]\nurl = "{bucket}"\n')
    second = add_version(registry := open_registry(project_copy.config))
    registry.client.set_registered_model_alias(NAME, CHAMPION, "2")
    add_events(project_copy)
    assert refresh(registry.project) == [2]
    sent = registry.run_files(second.run_id).list_artifacts(registry.lineup().champion.refresh)
    assert sent
    assert not [file for file in sent if file.path.endswith(".safetensors")]
    assert not list((registry.project.state / "refresh").iterdir())

    shutil.rmtree(registry.project.state / "downloads")  # As on a new replica.
    fresh, original = registry.bundle_folder(second), registry.original_folder(second)
    assert Bundle.load(fresh).snapshot.end == Bundle.load(original).snapshot.end + 86_400
    assert (fresh / "ranker.safetensors").samefile(original / "ranker.safetensors")
