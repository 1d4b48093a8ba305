import json
import socket
from importlib import metadata
from types import SimpleNamespace

import polars as pl
import pytest

from recfunnel.api.opening import open_registry
from recfunnel.cli.outcomes import show_next_steps

PLATFORMS = {"prefect", "bentoml", "great_expectations", "dask", "s3fs"}


def imported(project, *arguments):
    report = project.succeed(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines() if line.startswith("import time")}


def test_help_imports_no_heavy_library(untrained_project):
    modules = imported(untrained_project, "--help")
    assert "typer" in modules
    assert not modules & {*PLATFORMS, "mlflow", "torch", "polars", "numpy", "pydantic"}


def test_the_release_is_shown(untrained_project):
    assert untrained_project.succeed("--version").stdout == f"recfunnel {metadata.version('recfunnel')}\n"


def test_train_shows_progress_then_the_scores_and_what_to_type(first_training):
    _, result = first_training
    assert "Train recall" in result.stderr
    assert all(line[0].isdigit() for line in result.stderr.splitlines()), "only our own timed lines"
    for text in ("popularity", "funnel", "ndcg@20", "gauc", "Version 1 is the champion", "recfunnel serve"):
        assert text in result.stdout


@pytest.mark.parametrize(("key", "suggested"), [("", "users.csv"), ('key = "member"', "USERS.csv")])
def test_the_users_file_is_suggested_only_if_recommend_can_read_it(tmp_path, capsys, key, suggested):
    (tmp_path / "users.csv").touch()
    (config := tmp_path / "recfunnel.toml").write_text(f'events.path = "log.csv"\n[users]\npath = "users.csv"\n{key}')
    show_next_steps(SimpleNamespace(version=1, champion=1), config)
    assert f"{suggested} --out" in capsys.readouterr().out


def test_validate_counts_the_log(untrained_project):
    report = json.loads(untrained_project.succeed("validate", "--json").stdout)
    events = pl.read_csv(untrained_project.folder / "events.csv")
    assert (report["events"], report["clicks"]) == (events.height, events["clicked"].sum())
    assert {"users", "items", "start", "end"} <= report.keys()


def test_status_as_json(trained_project):
    status = json.loads(trained_project.succeed("status", "--json").stdout)
    assert (status["champion"], status["challenger"], status["live_events"]) == (1, None, 0)
    assert status["bento"].startswith("recfunnel-service:v1-")
    assert [(each["version"], each["decision"]) for each in status["decisions"]] == [(1, "promoted")]


def test_status_needs_no_platform_and_no_model(trained_project):
    assert not imported(trained_project, "status") & {*PLATFORMS, "torch", "numba"}


def test_recommend_keeps_ids_as_given_and_needs_no_platform(trained_project, tmp_path):
    (tmp_path / "users.csv").write_text("user_id\n007\nNA\n007\n")
    arguments = ["--users", tmp_path / "users.csv", "--out", tmp_path / "top.parquet", "-n", 2]
    assert not imported(trained_project, "recommend", *arguments) & PLATFORMS
    top = pl.read_parquet(tmp_path / "top.parquet")
    assert top.columns == ["user_id", "item_id", "rank", "score"]
    assert top.select("user_id", "rank").rows() == [("007", 1), ("007", 2), ("NA", 1), ("NA", 2)]


def test_rank_scores_every_row(trained_project, tmp_path):
    slates = pl.read_csv(trained_project.folder / "events.csv").tail(40)
    slates.write_csv(tmp_path / "slates.csv")
    trained_project.succeed("rank", "--slates", tmp_path / "slates.csv", "--out", tmp_path / "scores.csv")
    scores = pl.read_csv(tmp_path / "scores.csv")
    assert scores.columns == ["request_id", "item_id", "score"]
    assert sorted(scores.drop("score").rows()) == sorted(slates.select("request_id", "item_id").rows())


def test_a_damaged_bundle_is_refused_and_the_old_output_survives(project_copy):
    registry = open_registry(project_copy.config)
    files = [path for path in registry.bundle_folder(registry.get()).rglob("*") if path.is_file()]
    largest = max(files, key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1])
    (project_copy.folder / "top.csv").write_text("yesterday's")
    before = set(project_copy.folder.iterdir())

    assert largest.name in project_copy.fail("recommend", "--users", "users.csv", "--out", "top.csv")
    assert (project_copy.folder / "top.csv").read_text() == "yesterday's"
    assert set(project_copy.folder.iterdir()) == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --config absent.toml", "absent.toml"),
        ("recommend --users absent.csv --out top.csv", "absent.csv"),
        ("recommend --users items.csv --out top.csv", "no column 'user_id'"),
        ("recommend --users users.csv --out absent/top.csv", "Cannot write absent/top.csv"),
        ("recommend --users users.csv --out .", "not a regular file"),
        ("recommend --users users.csv --out top.csv -n 0", "-n"),
        ("recommend --users users.csv --out top.csv", "Run `recfunnel train` first"),
        ("rank --slates users.csv --out top.csv", "no column 'request_id'"),
        ("demo .", "new or empty folder"),
    ],
)
def test_a_mistake_is_one_message(untrained_project, command, message):
    assert message in untrained_project.fail(*command.split())


def test_serve_refuses_a_port_in_use(trained_project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in trained_project.fail("serve", "--port", taken.getsockname()[1])
