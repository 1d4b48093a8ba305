"""Real Dask workers, which reach the models only through S3."""

import os
import signal
import sqlite3
import sys
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

from recfunnel import UserError
from recfunnel.api.opening import open_registry
from recfunnel.components import steps, storage
from recfunnel.components.explanation.cohort import explain_cohort
from recfunnel.components.features.fields import Bags
from recfunnel.components.funnel import Funnel
from recfunnel.components.log.records import Event, ItemNews
from recfunnel.components.log.store import EventLog
from recfunnel.components.simulator import Shop
from recfunnel.components.splitting import IN_PROCESS, Workers
from recfunnel.flows.cluster import connection, remote, shipping, workers_of
from recfunnel.flows.cluster.workers import DaskWorkers
from recfunnel.flows.project import Project
from recfunnel.flows.running import tether
from recfunnel.serving import batch
from recfunnel.serving.bulk import Bulk
from tests.projects import eventually, free_port

pytestmark = pytest.mark.slow

SHOP = Shop(users=200, items=150)
QUICK = SHOP.config().updated(
    **{stage: {"max_epochs": 1} for stage in ("recall", "teacher", "clicks", "student")},
    mining={"method": "ranks", "rounds": 1},
    serving={"exclude": "none", "recall_candidates": 100},  # So that the draws depend on what is recalled.
)
HTTP = "127.0.0.1:0"
ONLY_LOOPBACK = """
import sys

def refuse(event, arguments):
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            print(event, arguments[1], sys.argv, file=open(__file__ + ".refused", "a"))
            raise PermissionError(event)

sys.addaudithook(refuse)
"""


def scheduler():
    options = {"dashboard": False, "dashboard_address": HTTP}
    return LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", scheduler_kwargs=options)


@pytest.fixture(scope="module")
def dask(s3, tmp_path_factory):
    """A client of a scheduler whose two workers are replaced when they die."""
    scratch = tmp_path_factory.mktemp("dask")
    with scheduler() as cluster:
        options = f"--host 127.0.0.1 --no-dashboard --dashboard-address {HTTP} --nworkers 2 --nthreads 1"
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *options.split()]
        command += [
            "--preload",
            "recfunnel.flows.cluster.remote",
            "--memory-limit",
            "0",
            "--local-directory",
            str(scratch),
        ]
        environment = connection.WORKER_SETTINGS | os.environ | s3.environment
        process = tether.start(command, environment, scratch / "log")
        with Client(cluster, set_as_default=False) as client:
            client.wait_for_workers(2, 300)
            client.scratch = scratch
            yield client
        tether.stop(process)


@pytest.fixture
def project(dask, bucket, tmp_path):
    config = QUICK.updated(dask={"address": dask.scheduler.address}, storage={"url": bucket})
    return Project(tmp_path / "recfunnel.toml", config)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    with EventLog(f"sqlite:///{tmp_path_factory.mktemp('log') / 'events.db'}") as log:
        users, items = (SHOP.dataset().events[name].unique().sort() for name in ("user_id", "item_id"))
        log.upsert_items([ItemNews(items[0], {}, True), ItemNews("new", {"price": 3.0, "tags": ["eco"]}, None)])
        log.add_events([Event(users[1], "new", True, SHOP.end)])
        log.forget(users[2])
        yield log


@pytest.fixture(scope="module")
def alone(log, tmp_path_factory):
    return all_results(IN_PROCESS, log, tmp_path_factory.mktemp("alone"))


def all_results(workers, log, folder):
    job, dataset = steps.Job(folder, QUICK, lambda *_: None, workers=workers), SHOP.dataset()
    dataset.save(job.dataset_folder)
    for step in steps.IN_ORDER:
        bundle = step(job)
    bulk = Bulk(bundle, log, lambda: nullcontext(workers))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "_ROWS_AT_ONCE", 1000)
        top = pl.concat(bulk.recommend(dataset.events.select("user_id"), 20))
        scores = pl.concat(bulk.rank(dataset.events.select("request_id", "user_id", "item_id").head(2000)))
    cohort = explain_cohort(Funnel.load(bundle, log), "false-negatives", workers=workers)
    return {"weights": weights_in(bundle), "top": top.rows(), "scores": scores.rows(), "cohort": cohort}


def weights_in(bundle):
    return {name: (bundle / f"{name}.safetensors").read_bytes() for name in ("recall", "student", "ranker")}


def left_behind(project, dask):
    with storage.opened(project.config.storage.url) as (store, root):
        return [*store.find(root), *project.folder("dask").iterdir(), *dask.scratch.rglob("*.safetensors")]


def test_two_workers_give_what_one_process_does_and_leave_nothing(project, dask, log, alone, tmp_path):
    with workers_of(project) as workers:
        assert all_results(workers, log, tmp_path / "job") == alone
    eventually(lambda: not left_behind(project, dask), 60)


def test_the_results_survive_the_loss_of_a_worker(project, dask, log, alone, tmp_path):
    class Losing(Workers):
        def map(self, work, kit, parts):
            """In a labelling and in a batch, a worker is killed when the first part is back and others are out."""
            name = getattr(work, "func", work).__name__
            for result in workers.map(work, kit, parts):
                if name in fatal:
                    fatal.remove(name)
                    holdings = dask.has_what()
                    victim = max(holdings, key=lambda worker: len(holdings[worker]))
                    os.kill(dask.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)
                yield result

    fatal = {"_recalled", "_answered"}
    with workers_of(project) as workers:
        assert all_results(Losing(), log, tmp_path / "job") == alone
    assert not fatal


def test_a_mistake_found_by_a_worker_is_its_message(project, dask, trained_project, log):
    registry = open_registry(trained_project.config)
    bulk = Bulk(registry.bundle_folder(registry.get()), log, lambda: workers_of(project))
    with pytest.raises(UserError, match=r"^n must be at least 1, not 0\.$"):
        list(bulk.recommend(pl.DataFrame({"user_id": ["a"]}), 0))
    eventually(lambda: not left_behind(project, dask), 60)


def test_a_worker_with_other_code_is_refused(project, monkeypatch):
    other = remote.code() | {"recfunnel": "9.9"}
    monkeypatch.setattr(remote, "code", lambda: other)
    with pytest.raises(UserError, match=r"has recfunnel \S+ \(\w+\), and this machine has 9\.9"), workers_of(project):
        pass


def test_an_unreachable_scheduler_is_named(project, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.2)
    config = project.config.updated(dask={"address": (address := f"tcp://127.0.0.1:{free_port()}")})
    with (
        pytest.raises(UserError, match=f"Cannot reach the Dask scheduler at {address}"),
        workers_of(replace(project, config=config)),
    ):
        pass


def test_a_scheduler_with_no_workers_is_not_waited_for_without_end(project, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 0.2)
    with scheduler() as cluster:
        config = project.config.updated(dask={"address": cluster.scheduler_address})
        with pytest.raises(UserError, match="got no worker"), workers_of(replace(project, config=config)):
            pass


def test_a_lost_scheduler_is_named(project):
    def parts():
        cluster.close()
        yield np.arange(3)

    with (
        scheduler() as cluster,
        Client(cluster.scheduler_address, timeout=1, set_as_default=False) as client,
        pytest.raises(UserError, match="Lost the Dask scheduler"),
    ):
        list(DaskWorkers(client, project).map(Bags.__getitem__, Bags.of(np.arange(3)), parts()))


def test_what_a_killed_command_left_is_swept_once_it_is_old(project, dask, tmp_path):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "file").write_text("users' clicks")
    for name in ("1000-old", recent := f"{time.time():.0f}-recent"):
        storage.publish(tmp_path / "kit", project.config.storage.place(f"dask/{name}"))
        (project.folder("dask") / name).mkdir()
    shipping.sweep(project)
    with storage.opened(project.config.storage.place("dask")) as (store, root):
        kept = [*store.ls(root, detail=False), *project.folder("dask").iterdir()]
    assert [Path(path).name for path in kept] == [recent, recent]


def test_train_on_local_workers_stays_on_loopback_and_gives_the_same_weights(trained_project, untrained_project):
    folder = untrained_project.folder
    untrained_project.config.write_text(untrained_project.config.read_text() + "[dask]\nworkers = 2\n")
    (folder / "sitecustomize.py").write_text(ONLY_LOOPBACK)
    progress = untrained_project.succeed("train", PYTHONPATH=str(folder)).stderr

    assert all(line[0].isdigit() for line in progress.splitlines()), "only our own timed lines"
    assert [path.read_text() for path in folder.glob("*.refused")] == []
    with closing(sqlite3.connect(folder / ".recfunnel/prefect/prefect.db")) as prefect:
        assert prefect.execute("SELECT count(*) FROM task_run WHERE name LIKE 'do part%'").fetchone()[0] > 0
    registries = map(open_registry, (trained_project.config, untrained_project.config))
    theirs, ours = (weights_in(registry.bundle_folder(registry.get())) for registry in registries)
    assert ours == theirs
