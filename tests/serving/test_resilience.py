"""Swaps, kills, damage and overload, while requests keep coming."""

import asyncio
import shutil
import sqlite3
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import count

import httpx
import pytest

import recfunnel
from recfunnel.api.opening import open_registry
from recfunnel.components.bundle import Bundle
from recfunnel.components.experiment import Experiment
from recfunnel.components.funnel import Funnel
from recfunnel.serving.lineup import CHALLENGER, CHAMPION, EXPERIMENT_TAG, NAME
from tests.projects import eventually, serving
from tests.serving.asking import ask, click, item_ids, scores, workers_of

pytestmark = pytest.mark.slow

SERVE = (sys.executable, "-m", "recfunnel", "serve")
VISIT = {"user_id": "u0001", "timestamp": 1_750_000_000, "n": 5}


@pytest.fixture
def registry(project_copy):
    return open_registry(project_copy.config)


def add_version(registry, folder, **sections):
    """The first version's weights under other settings. Returns its number and its bundle's folder."""
    first, bundle_folder = registry.get(1), folder / "artifacts" / "bundle"
    bundle = Bundle.load(registry.bundle_folder(first))
    bundle_folder.parent.mkdir(parents=True)
    replace(bundle, config=bundle.config.updated(**sections)).save(bundle_folder)
    return int(registry.client.create_model_version(NAME, folder.as_uri(), first.run_id).version), bundle_folder


def point(registry, alias, version):
    registry.client.set_registered_model_alias(NAME, alias, str(version))


@contextmanager
def under_load(service, request, clients=3):
    """Calls `request(client, number)` over and over, and yields the list of what it returns."""
    results, done, numbers = [], threading.Event(), count()

    def keep_asking():
        with httpx.Client(base_url=service.base_url, timeout=60, trust_env=False) as client:
            while not done.wait(0.005):
                results.append(request(client, next(numbers)))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(keep_asking) for _ in range(clients)]
        try:
            yield results
        finally:
            done.set()
    for each in running:
        each.result()


def test_ten_swaps_lose_no_request_mix_no_versions_and_keep_live_state(project_copy, registry, tmp_path):
    second, folder = add_version(registry, tmp_path / "second", blend={"click_weight": 3})
    funnels = {1: recfunnel.load(project_copy.config), second: Funnel.load(folder)}
    request = recfunnel.Request(VISIT["user_id"], at=VISIT["timestamp"], filter={"price": {"min": 1}})
    expected = {version: funnel.recommend([request], 5)[0].scores for version, funnel in funnels.items()}
    with serving(*SERVE, cwd=project_copy.folder) as service:
        ask(service, "/items", items=[{"item_id": "fresh", "title": "Fresh"}])
        with under_load(
            service, lambda client, _: ask(client, "/recommend", filter=request.filter, **VISIT)
        ) as answers:
            for version in [second, 1] * 5:
                point(registry, CHAMPION, version)
                eventually(lambda: answers and answers[-1]["model_version"] == version)  # noqa: B023
        assert item_ids(service, "/recommend", filter={"title": "Fresh"}) == ["fresh"]
    assert expected[1] != pytest.approx(expected[second], abs=1e-2)
    for answer in answers:
        assert [item["score"] for item in answer["items"]] == pytest.approx(expected[answer["model_version"]], abs=1e-4)


def test_damage_and_a_lost_registry_leave_it_answering_and_arms_are_sticky(project_copy, registry, tmp_path):
    (good, _), (damaged, folder) = (add_version(registry, tmp_path / name) for name in ("good", "damaged"))
    (folder / "ranker.safetensors").write_bytes(b"gone")
    users = [f"visitor {number}" for number in range(40)]

    def start_experiment(challenger):
        experiment = Experiment(salt="s", champion=1, challenger=challenger, enrolment=1)
        registry.client.set_registered_model_tag(NAME, EXPERIMENT_TAG, experiment.model_dump_json())
        point(registry, CHALLENGER, challenger)
        eventually(lambda: (service.get("/lineup").json()["challenger"] or {}).get("version") == challenger)
        eventually(lambda: service.get("/lineup").json()["experiment"]["salt"] == "s")
        answers = [ask(service, "/recommend", user_id=user) for user in users]
        assert [answer["arm"] for answer in answers] == list(map(experiment.arm, users))
        return {(answer["arm"], answer["model_version"], *answer.get("degraded", ())) for answer in answers}

    with (
        serving(*SERVE, cwd=project_copy.folder) as service,
        under_load(service, lambda client, _: ask(client, "/recommend"), clients=1) as anonymous,
    ):
        assert start_experiment(good) == {("champion", 1), ("challenger", good)}
        assert start_experiment(damaged) == {("champion", 1), ("challenger", 1, "challenger")}
        point(registry, CHAMPION, damaged)
        assert 'swap_failures_total{cause="bundle"}' in service.get("/metrics").text

        with closing(sqlite3.connect(project_copy.folder / ".recfunnel/mlflow/mlflow.db")) as database:
            database.execute("ALTER TABLE registered_models RENAME TO away")
            eventually(lambda: 'swap_failures_total{cause="registry"}' in service.get("/metrics").text)
            assert service.get("/readyz").is_success
            database.execute("ALTER TABLE away RENAME TO registered_models")
        assert {answer["model_version"] for answer in anonymous} == {1}
        point(registry, CHAMPION, good)
        eventually(lambda: anonymous[-1]["model_version"] == good)


def test_no_acknowledged_event_or_upsert_is_lost_to_kill_9(project_copy):
    def report(client, number):
        with suppress(httpx.TransportError):
            return click(client, "u0001", "i0001", event_id=str(number)) and number

    with serving(*SERVE, "--workers", 2, cwd=project_copy.folder) as service:
        ask(service, "/items", items=[{"item_id": "i0002", "hidden": True}, {"item_id": "fresh"}])
        with under_load(service, report) as numbers:
            eventually(lambda: len(numbers) > 200)
            for process in [service.process, *service.process.children(recursive=True)]:
                process.kill()
    acknowledged = {number for number in numbers if number is not None}
    assert recfunnel.status(project_copy.config).live_events >= len(acknowledged) > 200
    with serving(*SERVE, cwd=project_copy.folder) as service:
        again = [{"user_id": "u0001", "item_id": "i0001", "type": "click", "event_id": str(n)} for n in acknowledged]
        assert ask(service, "/events", events=again)["accepted"] == 0
        assert {"i0001", "i0002", "fresh"} & set(item_ids(service, "/recommend", user_id="u0001", n=1000)) == {"fresh"}


def test_past_capacity_it_refuses_and_then_recovers(service):
    body = b'{"dry_run": true, "item_ids": [%s"i0001"]}' % (b'"i0002",' * 3000)
    message = b"POST /rank HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    async def status(reader, writer):
        with closing(writer):
            writer.write(message)
            return int((await reader.readline()).split()[1])

    async def flood():
        connections = [await asyncio.open_connection("127.0.0.1", service.base_url.port) for _ in range(400)]
        return await asyncio.gather(*(status(*connection) for connection in connections))

    assert Counter(asyncio.run(flood())).keys() == {200, 503}
    assert len(item_ids(service, "/recommend")) == 20


def test_split_stages_give_the_same_results_and_one_that_dies_is_done_without(project_copy, registry, tmp_path):
    second, _ = add_version(registry, tmp_path / "second")
    questions = [
        ("/recommend", VISIT | {"n": 1000}),
        ("/recommend", VISIT | {"exclude": "shown", "filter": {"price": {"max": 30}}}),
        ("/recall", {"exclude": "none", "recent_items": ["i0003"], "timestamp": 1_750_000_000}),
        *((route, {"user_id": "u0001", "item_ids": ["i0003", "fresh", "?"]}) for route in ("/prerank", "/rank")),
    ]
    questions = [(route, {"timestamp": 1_750_000_000, **body, "dry_run": True}) for route, body in questions]
    with (
        serving(*SERVE, "--split", cwd=project_copy.folder) as split,
        serving(*SERVE, cwd=project_copy.folder) as whole,
    ):
        ask(split, "/items", items=[{"item_id": "fresh", "price": 5}])
        click(split, "u0001", "i0003")
        ask(split, "/recommend", **VISIT, exclude="shown")
        point(registry, CHAMPION, second)
        eventually(lambda: ask(split, "/recommend")["model_version"] == second)
        for route, body in questions:
            assert "degraded" not in ask(split, route, **body)
            assert scores(split, route, **body) == scores(whole, route, **body)

        workers = workers_of(split)
        assert len(workers) == 4
        assert not [each for worker in workers for each in worker.net_connections() if each.laddr.ip != "127.0.0.1"]
        [rank] = [worker for worker in workers if "Rank" in worker.cmdline()]
        rank.kill()
        answer = ask(split, "/recommend", **VISIT, dry_run=True)
        assert (answer["degraded"], len(answer["items"])) == (["rank"], 5)
        assert 'stage_failures_total{arm="champion",stage="rank",version="2"}' in split.get("/metrics").text
        eventually(lambda: "degraded" not in ask(split, "/recommend", **VISIT, dry_run=True))


def test_a_bento_follows_a_registry_that_it_is_given(project_copy, registry, tmp_path):
    tag, state = recfunnel.status(project_copy.config).bento, project_copy.folder / ".recfunnel"
    second, _ = add_version(registry, tmp_path / "second")
    point(registry, CHAMPION, second)
    settings = {
        "BENTOML_HOME": str(shutil.copytree(state / "bentoml", tmp_path / "home")),
        "MLFLOW_TRACKING_URI": f"sqlite:///{state}/mlflow/mlflow.db",
        "RECFUNNEL_LOG_URL": f"sqlite:///{tmp_path}/events.db",
    }
    with serving(sys.executable, "-m", "bentoml", "serve", tag, cwd=tmp_path, **settings) as bento:
        eventually(lambda: ask(bento, "/recommend")["model_version"] == second)
    assert (tmp_path / "events.db").exists()
