"""A project's life on several machines, which share only PostgreSQL and S3."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import polars as pl
import pytest

import recfunnel
from recfunnel.api.opening import open_registry
from recfunnel.components.log.store import EventLog
from recfunnel.flows import pruning
from recfunnel.flows.gates import promotion
from recfunnel.flows.running import prefect_server
from tests.flows.helpers import add_events, add_version
from tests.projects import eventually, finish, serving
from tests.servers import PASSWORD, SECRET_KEY

pytestmark = pytest.mark.slow

HOUR = 3600
USERS = [f"visitor {number}" for number in range(120)]
GATES = {"min_users": 20, "min_clicks": 20, "min_days": 0, "ramp_hours": 0, "first_enrolment": 1.0, "max_slowdown": 100}


def test_training_replicas_traffic_a_crash_of_the_database_and_a_promotion(cluster, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres.new_database())
    cluster.settings["log"] = {"url": postgres.new_database()}
    cluster.settings["gates"] = GATES | {"latency_ms": 10_000}
    printed = train_on_one_machine_and_finish_on_another(cluster, tmp_path)
    cluster.settings["training"] = {"seed": 1}
    office = cluster.machine("office")
    registry = open_registry(office.config)
    start = registry.evaluation(registry.get()).end

    with ExitStack() as running:
        serve = (sys.executable, "-m", "recfunnel", "serve")
        replicas = [running.enter_context(serving(*serve, cwd=cluster.machine(name).folder)) for name in "ab"]
        visit(replicas, start, likes=lambda arm: 2)
        promotion.admit(registry, add_version(registry), start + HOUR)
        eventually(lambda: all(lineup(each)["challenger"] for each in replicas))
        arms = [[recommend(each, user, start, dry_run=True)["arm"] for user in USERS] for each in replicas]
        assert arms[0] == arms[1]
        assert set(arms[0]) == {"champion", "challenger"}

        before = recfunnel.status(office.config).live_events
        acknowledged = post_clicks_through_a_crash(replicas, postgres, start)
        with EventLog(registry.project.log_url) as log:
            assert {item for item, _, _ in log.user_news(["steady"], 0, None)["steady"].events} >= acknowledged
        assert recfunnel.status(office.config).live_events - before >= len(acknowledged)

        for hour in (2, 3):
            visit(replicas, start + hour * HOUR, likes=lambda arm: 8 if arm == "challenger" else 1)
        [decision] = eventually(lambda: recfunnel.gate(office.config, at=start + 5 * HOUR), 30)
        assert (decision.version, decision.decision, decision.by) == (2, "promoted", "live gate")
        eventually(lambda: all(lineup(each)["champion"]["version"] == 2 for each in replicas))

        monkeypatch.setattr(pruning, "_GRACE_SECONDS", 0)
        withdrawn = recommend(replicas[0], "newcomer", start, dry_run=True)["items"][0]["item_id"]
        items = cluster.export.folder / "items.csv"
        pl.read_csv(items).filter(pl.col("item_id") != withdrawn).write_csv(items)
        add_events(cluster.export)
        cluster.upload()
        assert recfunnel.refresh(office.config) == [2]
        eventually(lambda: all(lineup(each)["champion"]["refresh"] == served(registry) for each in replicas))
        for replica in replicas:
            assert withdrawn not in str(recommend(replica, "newcomer", start, dry_run=True)["items"])

    prune_the_first_version(cluster, registry)
    for secret in (PASSWORD, SECRET_KEY):
        assert secret not in printed
        assert not [key for key, content in cluster.objects().items() if secret.encode() in content]
        assert secret not in str([registry.client.get_run(each.run_id) for each in registry.versions()])


def train_on_one_machine_and_finish_on_another(cluster, tmp_path):
    prefect = prefect_server.start(tmp_path, tmp_path / "prefect.log")
    with prefect.process:
        settings = {"PREFECT_API_URL": prefect.wait_for_url(), "PREFECT_HOME": str(tmp_path / "client")}
        with cluster.machine("lost").start("train", **settings) as killed:
            assert any("Train teacher" in line for line in killed.stderr)
            killed.kill()
        resumed = finish(cluster.machine("lost and replaced").start("train", **settings))
    assert resumed.returncode == 0, resumed.stderr
    assert "Train recall: done before" in resumed.stderr
    assert "Version 1 is the champion" in resumed.stdout
    assert [json.loads(text) for key, text in cluster.objects().items() if "/job/" in key] == [{}]
    return resumed.stdout + resumed.stderr


def lineup(replica):
    return replica.get("/lineup").json()


def served(registry):
    return registry.lineup().champion.refresh


def recommend(replica, user, at, **options):
    body = {"user_id": user, "n": 10, "timestamp": at, **options}
    return replica.post("/recommend", json=body).raise_for_status().json()


def visit(replicas, at, likes):
    """Each user asks one replica, and reports to the other as many clicks as they like in their arm."""
    for number, user in enumerate(USERS):
        answer = recommend(replicas[number % 2], user, at + number)
        click = {"user_id": user, "request_id": answer["request_id"], "type": "click", "timestamp": at + number + 1}
        liked = answer["items"][: likes(answer["arm"]) + number % 3]
        events = [click | {"item_id": item["item_id"]} for item in liked]
        replicas[1 - number % 2].post("/events", json={"events": events}).raise_for_status()


def post_clicks_through_a_crash(replicas, postgres, at):
    """The items of those that were acknowledged. Both replicas answer throughout, and take events again afterwards."""
    acknowledged, refused, numbers = {each: set() for each in replicas}, set(), count()

    def post_until_recovered(replica):
        click = {"user_id": "steady", "item_id": str(next(numbers)), "type": "click", "timestamp": at}
        answer = replica.post("/events", json={"events": [click]})
        assert answer.status_code in (200, 503)
        acknowledged[replica].add(click["item_id"]) if answer.is_success else refused.add(replica)
        return answer.is_success and replica in refused

    with ThreadPoolExecutor() as pool:
        posting = [pool.submit(eventually, lambda each=each: post_until_recovered(each), 120) for each in replicas]
        eventually(lambda: all(len(items) >= 10 for items in acknowledged.values()))
        postgres.stop()
        try:
            eventually(lambda: len(refused) == 2)
            assert all(len(recommend(each, "passer-by", at, dry_run=True)["items"]) == 10 for each in replicas)
        finally:
            postgres.start()
        assert all(each.result() for each in posting)
    return set().union(*acknowledged.values())


def prune_the_first_version(cluster, registry):
    """It has two successors, so it is not the one to roll back to."""
    cluster.settings["schedules"] = {"keep_versions": 1}
    recfunnel.promote(add_version(registry).number, cluster.machine("office").config)
    assert [version.pruned for version in registry.versions()] == [True, False, False]
    manifests = [key for key in cluster.objects() if key.endswith("/manifest.json")]
    assert [sum(kind in key for key in manifests) for kind in ("/models/", "/refreshes/")] == [2, 2]
