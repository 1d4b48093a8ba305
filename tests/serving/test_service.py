import shutil
import sys

import mlflow
import pandas as pd
import polars as pl
import psutil
import pytest

import recfunnel
from tests.projects import serving
from tests.serving.asking import ask, item_ids, workers_of

AT = "2025-06-02T12:00:00Z"


@pytest.fixture(scope="module")
def users(served_project):
    return [*pl.read_csv(served_project.folder / "users.csv")["user_id"].head(5), "007"]


def listening_addresses(client):
    processes = [client.process, *client.process.children(recursive=True)]
    sockets = [connection for process in processes for connection in process.net_connections()]
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def top_lists(service, users):
    return [
        item
        for user in users
        for item in item_ids(service, "/recommend", user_id=user, n=10, timestamp=AT, dry_run=True)
    ]


@pytest.mark.parametrize("route", ["/recommend", "/recall"])
@pytest.mark.parametrize("body", [{}, {"user_id": "nobody"}, {"context": {"device": "fridge", "tab": 1}}])
def test_strangers_get_a_full_list_best_first(service, route, body):
    answer = ask(service, route, n=7, dry_run=True, **body)
    assert answer.keys() == {"request_id", "model_version", "arm", "items"}
    assert (answer["model_version"], answer["arm"]) == (1, "champion")
    assert answer["items"][0].keys() == {"item_id", "score", "source"}
    assert len({item["item_id"] for item in answer["items"]}) == 7
    scores = [item["score"] for item in answer["items"]]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("route", ["/rank", "/prerank"])
def test_given_items_all_come_back_with_unknown_ones_last(service, users, route):
    known = item_ids(service, "/recall", n=5)
    ranked = item_ids(service, route, user_id=users[0], item_ids=["NA", *known])
    assert sorted(ranked[:-1]) == sorted(known)
    assert ranked[-1] == "NA"
    assert item_ids(service, route, item_ids=[]) == []


def test_questions_about_an_item_are_answered_as_in_python(service, served_project):
    funnel, [item] = recfunnel.load(served_project.config), item_ids(service, "/recall", n=1)
    assert item_ids(service, "/similar_items", item_id=item, n=4) == funnel.similar_items(item, 4).item_ids
    audience = ask(service, "/audience", item_id=item, n=4)["users"]
    assert {user["user_id"]: user["score"] for user in audience} == pytest.approx(funnel.audience(item, 4))
    assert len(audience) == 4
    assert ask(service, "/audience", item_id="unknown")["users"] == []


def test_a_request_can_lift_the_exclusion_of_clicked_items(service, served_project):
    clicks = pl.read_csv(served_project.folder / "events.csv").filter(clicked=1)
    user, item = clicks.select("user_id", "item_id").row(0)
    assert item not in item_ids(service, "/recommend", user_id=user, n=1000)
    assert item in item_ids(service, "/recommend", user_id=user, n=1000, exclude="none")


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("/recommend", {"n": 0}, "n"),
        ("/recommend", {"n": 1001}, "n"),
        ("/recall", {"n": 10_001}, "n"),
        ("/recommend", {"user_id": 7}, "user_id"),
        ("/recommend", {"user": "u1"}, "user"),
        ("/recommend", {"exclude": "bought"}, "exclude"),
        ("/recommend", {"timestamp": "yesterday"}, "timestamp"),
        ("/recommend", {"timestamp": [1]}, "timestamp"),
        ("/recommend", {"context": {"device": ["a"]}}, "context"),
        ("/recommend", {"timestamp": 4e9}, "timestamp"),
        ("/recommend", {"user_id": "u" * 1025}, "user_id"),
        ("/forget", {"user_id": "é" * 513}, "user_id"),
        ("/recommend", {"recent_items": ["a"] * 1001}, "recent_items"),
        ("/recommend", {"filter": {"price": {"from": 1}}}, "filter"),
        ("/events", {"events": [{"user_id": "u", "item_id": "i", "type": "view"}]}, "events"),
        ("/events", {"events": [{"user_id": "u", "item_id": "i", "type": "click", "timestamp": 4e9}]}, "events"),
        ("/events", {"events": [{"user_id": "u", "item_id": "i", "type": "click", "timestamp": 0}]}, "events"),
        ("/items", {"items": [{"item_id": "i", "size": {"a": 1}}]}, "items"),
        ("/forget", {"user_id": ""}, "user_id"),
        ("/rank", {}, "item_ids"),
        ("/similar_items", {}, "item_id"),
        ("/audience", {"item_id": "a", "n": 0}, "n"),
        ("/prerank", {"item_ids": "a"}, "item_ids"),
    ],
)
def test_a_bad_request_names_the_field(service, route, body, field):
    response = service.post(route, json=body)
    assert response.status_code == 400
    assert {fault["loc"][0] for fault in response.json()["detail"]} == {field}


@pytest.mark.parametrize("announced", [True, False])
def test_a_huge_body_is_refused(service, announced):
    body = b'{"user_id": "%s"}' % (b"u" * 5_000_000)
    assert service.post("/recommend", content=body if announced else iter([body])).status_code == 413


def test_broken_json_is_a_bad_request(service):
    assert service.post("/recommend", content=b"{\xff").status_code == 400


def test_json_that_curl_labels_as_a_form_is_understood(service):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert len(service.post("/recommend", content=b'{"n": 3}', headers=form).json()["items"]) == 3


def test_the_schema_describes_the_routes(service):
    assert {"/recommend", "/rank", "/recall", "/prerank"} <= service.get("/docs.json").json()["paths"].keys()


@pytest.mark.parametrize("headers", [{"Host": "shop.example"}, {"Origin": "https://shop.example"}, {"Origin": "null"}])
def test_a_request_through_a_proxy_or_from_another_sites_page_is_refused(service, headers):
    assert service.post("/forget", json={"user_id": "u"}, headers=headers).status_code == 403


def test_metrics_tell_stages_versions_and_arms(service):
    ask(service, "/recommend")
    assert 'recfunnel_stage_seconds_count{arm="champion",stage="prerank",version="1"}' in service.get("/metrics").text


def test_all_stages_share_one_worker_that_listens_only_on_loopback(service):
    assert len(workers_of(service)) == 1
    assert listening_addresses(service) == {"127.0.0.1"}


def test_service_batch_and_mlflow_agree(service, served_project, users, tmp_path, monkeypatch):
    pl.DataFrame({"user_id": users}).write_csv(tmp_path / "users.csv")
    served_project.succeed(
        "recommend", "--users", tmp_path / "users.csv", "--out", tmp_path / "top.csv", "-n", 10, "--at", AT
    )
    batch = pd.read_csv(tmp_path / "top.csv", dtype={"user_id": str})

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{served_project.folder}/.recfunnel/mlflow/mlflow.db")
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow puts the model's own code on it.
    model = mlflow.pyfunc.load_model("models:/recfunnel@champion")
    predicted = model.predict(pd.DataFrame({"user_id": users}), params={"n": 10, "at": AT})

    pd.testing.assert_frame_equal(predicted, batch)
    assert top_lists(service, users) == batch["item_id"].to_list()


@pytest.mark.slow
def test_the_bento_agrees_with_no_registry_and_no_install(service, served_project, users, tmp_path):
    tag = recfunnel.status(served_project.config).bento
    home = shutil.copytree(served_project.folder / ".recfunnel/bentoml", tmp_path / "bentoml")
    # An import of anything but the Bento's own copy of the package would find this one, and fail.
    (tmp_path / "trap").mkdir()
    (tmp_path / "trap/recfunnel.py").write_text("raise RuntimeError('imported from outside the Bento')")
    settings = {
        "BENTOML_HOME": str(home),
        "PYTHONPATH": str(tmp_path / "trap"),
        "RECFUNNEL_API_KEY": "sesame",
    }

    with serving(sys.executable, "-m", "bentoml", "serve", tag, cwd=tmp_path, **settings) as bento:
        assert bento.post("/recommend", json={}).status_code == 401
        assert listening_addresses(bento) == {"127.0.0.1"}
        bento.headers["Authorization"] = "Bearer sesame"
        assert top_lists(bento, users) == top_lists(service, users)
        assert ask(bento, "/recommend")["model_version"] == 1
