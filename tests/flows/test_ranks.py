"""Real torchrun agents on loopback."""

import signal
import socket

import psutil
import pytest

from recfunnel.api.opening import open_registry
from recfunnel.components import steps
from recfunnel.components.config import load_config
from recfunnel.components.errors import UserError
from recfunnel.flows.ranks.leading import on_ranks
from tests.flows.helpers import survivors
from tests.projects import Workspace, finish, free_port

LEARNING = (steps.train_recall, steps.train_teacher, steps.distil_student, steps.mine_negatives, steps.refit)
EPOCHS = {stage: {"max_epochs": 3} for stage in ("recall", "teacher", "clicks", "student")}


def train(dataset, config, folder):
    reports = []
    job = steps.Job(folder, config.updated(mining={"rounds": 1}, **EPOCHS), lambda *report: reports.append(report[:2]))
    dataset.save(job.dataset_folder)
    for step in steps.IN_ORDER:
        (on_ranks(step, folder / "ranks.log") if step in LEARNING else step)(job)
    return steps.evaluate(job).metrics(), reports


@pytest.mark.slow
def test_two_ranks_on_two_machines_reach_the_quality_of_one_process(small_shop, tmp_path):
    other = Workspace(tmp_path / "other")
    other.folder.mkdir()
    other.config.write_text(f'events.path = "absent.csv"\ncompute = {{ machines = 2, port = {free_port()} }}')
    config = small_shop.config().updated(compute=load_config(other.config).compute.model_dump())
    joined = other.start("join")
    try:
        together, reports = train(small_shop.dataset(), config, tmp_path / "together")
    finally:
        joined.send_signal(signal.SIGINT)
        finish(joined)
    alone, _ = train(small_shop.dataset(), small_shop.config(), tmp_path / "alone")

    for metric, noise in {"recall/ndcg@20": 0.02, "funnel/ndcg@20": 0.02, "ranker/auc": 0.02}.items():
        assert together[metric] == pytest.approx(alone[metric], abs=noise), metric
    assert [stage for stage, epoch in reports if epoch == 1][:4] == ["recall", "teacher", "clicks", "student"]
    assert not list(other.folder.rglob("*.npy"))


@pytest.mark.slow
def test_ranks_listen_on_loopback_and_a_dead_one_ends_the_flow_with_a_message(untrained_project):
    project = untrained_project
    settings = project.config.read_text().replace("[recall]\nmax_epochs = 2", "[recall]\nmax_epochs = 500")
    project.config.write_text(f"{settings}[compute]\nranks = 2\n")
    flow = project.start("train")
    assert any("recall 1:" in line for line in flow.stderr)
    family = psutil.Process(flow.pid).children(recursive=True)
    ranks = [process for process in family if "-u" in process.cmdline() and "lead" in process.cmdline()]
    sockets = [each for process in (psutil.Process(flow.pid), *family) for each in process.net_connections()]
    ranks[1].kill()

    assert "A rank has died" in finish(flow).stderr
    assert survivors(family) == []
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    client = open_registry(project.config).client
    [run] = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert "recall/loss" in run.data.metrics


def test_a_port_that_is_taken_is_named(small_shop, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = small_shop.config().updated(compute={"machines": 2, "port": taken.getsockname()[1]})
        with pytest.raises(UserError, match=r"compute\.port"):
            on_ranks(steps.train_recall, tmp_path / "log")(steps.Job(tmp_path, config, print))
