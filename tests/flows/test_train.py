import json
import signal

import polars as pl
import psutil
import pytest

import recfunnel
from recfunnel.api.opening import open_registry
from tests.flows.helpers import add_events, from_prefect, survivors
from tests.projects import finish

STEPS = [
    "validate",
    "check drift",
    "read log",
    "build features",
    "draw samples",
    "train recall",
    "train teacher",
    "distil student",
    "mine negatives",
    "evaluate",
    "refit",
    "write bundle",
    "register",
    "check release",
    "check offline",
    "build bento",
    "admit",
    "write report",
    "prune",
]


def read_until(process, text):
    assert any(text in line for line in process.stderr)


def test_prefect_has_the_flow_with_a_task_for_each_step(trained_project):
    assert from_prefect(trained_project, "SELECT state_name FROM flow_run") == [("Completed",)]
    tasks = from_prefect(trained_project, "SELECT name, state_name FROM task_run ORDER BY start_time")
    assert [(name.rpartition("-")[0], state) for name, state in tasks] == [(s, "Completed") for s in STEPS]


def test_mlflow_has_the_settings_curves_scores_and_data(trained_project):
    registry = open_registry(trained_project.config)
    run = registry.client.get_run(registry.get().run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["training.seed"] == "0"
    assert run.data.tags["data_fingerprint"] == recfunnel.validate(trained_project.config).dataset.fingerprint()
    assert 0 < run.data.metrics["funnel/ndcg_at_20"] <= 1
    assert len({point.step for point in registry.client.get_metric_history(run.info.run_id, "recall/loss")}) > 1
    assert "validation.json" in [file.path for file in registry.client.list_artifacts(run.info.run_id)]


def test_all_state_is_in_one_folder(trained_project, untrained_project):
    before, after = ({path.name for path in each.folder.iterdir()} for each in (untrained_project, trained_project))
    assert after - before == {".recfunnel"}


def test_the_same_data_and_settings_make_no_second_version(project_copy):
    outcome = recfunnel.train(project_copy.config)
    assert (outcome.version, outcome.is_new, outcome.champion) == (1, False, 1)


@pytest.mark.slow
def test_bad_data_stops_the_flow_and_leaves_the_champion(project_copy):
    path = project_copy.folder / "events.csv"
    pl.read_csv(path).with_columns(clicked=pl.lit("maybe")).write_csv(path)
    assert "'clicked'" in project_copy.fail("train")
    assert from_prefect(project_copy, "SELECT state_name FROM flow_run ORDER BY created")[-1] == ("Failed",)
    status = recfunnel.status(project_copy.config)
    assert (status.champion, status.versions) == (1, [1])


@pytest.mark.slow
def test_two_trains_at_once_make_one_version_and_one_promotion(project_copy):
    add_events(project_copy)
    results = [finish(process) for process in [project_copy.start("train"), project_copy.start("train")]]
    assert [result.returncode for result in results] == [0, 0]
    assert sorted("Nothing has changed" in result.stdout for result in results) == [False, True]
    status = json.loads(project_copy.succeed("status", "--json").stdout)
    assert [(each["version"], each["decision"]) for each in status["decisions"]] == [(1, "promoted"), (2, "promoted")]
    assert status["bento"].startswith("recfunnel-service:v2-")


@pytest.mark.slow
def test_a_failed_bento_build_crowns_nothing_and_is_finished_without_retraining(untrained_project):
    blocked = untrained_project.folder / "a file"
    blocked.touch()
    assert "Cannot build the Bento" in untrained_project.fail("train", BENTOML_HOME=str(blocked))
    assert recfunnel.status(untrained_project.config).champion is None

    assert "Refit: done before" in untrained_project.succeed("train").stderr
    status = recfunnel.status(untrained_project.config)
    assert (status.champion, status.versions) == (1, [1])


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_train_leaves_no_process_and_no_version(project_copy, stop):
    add_events(project_copy)
    train = project_copy.start("train")
    read_until(train, "Build features")
    children = psutil.Process(train.pid).children(recursive=True)
    assert children
    train.send_signal(stop)
    assert finish(train).returncode != 0
    assert survivors(children) == []
    assert recfunnel.status(project_copy.config).versions == [1]
