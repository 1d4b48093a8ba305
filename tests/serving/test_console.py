"""One service with a key, a challenger and three days of an experiment."""

import json
import re
import shutil
import sys
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from recfunnel.components.log.store import EventLog
from recfunnel.flows import mlflow_store
from recfunnel.serving.console import experiment
from tests.flows.sites import Site
from tests.projects import serving

pytestmark = pytest.mark.slow

KEY, USER = "sesame", "u0007"
MARKUP = '<script>document.title = "run"</script><img src="cover.png">'


@pytest.fixture(scope="module")
def site(trained_project, tmp_path_factory):
    site = Site(trained_project.copy_to(tmp_path_factory.mktemp("console") / "shop"))
    site.visit()
    assert site.admit(seed=1) == [(2, "challenger")]
    for _ in range(3):
        site.visit(users=1500, lift=0.3)
        site.look()
    addresses = {"mlflow": "http://me:secret@127.0.0.1:5000", "prefect": "http://127.0.0.1:4200"}
    (site.registry.project.folder("service") / "addresses.json").write_text(json.dumps(addresses))
    return site


@pytest.fixture(scope="module")
def service(site):
    command = sys.executable, "-m", "recfunnel", "serve"
    with serving(*command, cwd=site.registry.project.root, RECFUNNEL_API_KEY=KEY) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        deadline = time.monotonic() + 120
        while not client.get("/lineup").json()["challenger"] and time.monotonic() < deadline:
            time.sleep(0.2)
        yield client


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def locked_page(browser, service):
    """Whatever a test does, the page must raise no error, break no policy and call only the service."""
    page, faults, fetched = browser.new_page(), [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{service.base_url}/console#user={USER}")
    yield page
    page.close()
    assert faults == []
    assert [url for url in fetched if not url.startswith(f"{service.base_url}/console") or "cover" in url] == []


@pytest.fixture
def page(locked_page):
    enter(locked_page, "API key", KEY)
    expect(locked_page.locator(".verdict")).to_contain_text("Recommended.")
    return locked_page


def enter(page, label, text):
    page.get_by_label(label).locator("xpath=self::input").fill(text)
    page.keyboard.press("Enter")


def ask(service, route, **body):
    response = service.post(route, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def listed(service, **body):
    return [item["item_id"] for item in ask(service, "/recommend", dry_run=True, **body)["items"]]


def shown(page, column):
    return page.locator(f".list.{column} button").evaluate_all("rows => rows.map(row => row.dataset.item)")


def test_explain_follows_the_users_arm_and_their_request(service):
    versions = set()
    for user_id in (f"u{number:04}" for number in range(1, 25)):
        body = {"user_id": user_id, "n": 3, "filter": {"price": {"max": 60}}, "exclude": "shown"}
        answer = ask(service, "/recommend", dry_run=True, **body)
        found = ask(service, "/explain", item_id=answer["items"][-1]["item_id"], **body)
        versions.add(found["model_version"])

        assert (found["model_version"], found["arm"]) == (answer["model_version"], answer["arm"])
        assert (found["fate"]["outcome"], found["fate"]["stages"][-1]["rank"]) == ("recommended", 3)
        assert sum(part["value"] for part in found["parts"]) == pytest.approx(found["score"], abs=1e-5)
    assert versions == {1, 2}


def test_explain_knows_what_was_returned_a_moment_ago(service):
    [item] = ask(service, "/recommend", user_id="hasty", n=1)["items"]
    found = ask(service, "/explain", user_id="hasty", item_id=item["item_id"], exclude="shown")
    assert found["fate"]["outcome"] == "already_seen"


@pytest.mark.parametrize(("body", "field"), [({}, "item_id"), ({"item_id": "i0001", "version": 9}, "version")])
def test_a_bad_question_names_its_field(service, body, field):
    response = service.post("/explain", json=body)
    assert (response.status_code, response.json()["error"].partition(":")[0]) == (400, field)


def test_the_page_asks_for_the_key(locked_page, service):
    assert "default-src 'none'" in service.get("/console").headers["Content-Security-Policy"]
    enter(locked_page, "API key", "wrong")
    expect(locked_page.get_by_text("That is not the key.")).to_be_visible()
    expect(locked_page.locator("main")).to_be_hidden()

    enter(locked_page, "API key", KEY)
    expect(locked_page.locator(".verdict")).to_be_visible()
    locked_page.reload()
    expect(locked_page.locator(".verdict")).to_be_visible()


def test_both_arms_are_shown_and_explained_and_nothing_is_logged(page, service, site):
    assert shown(page, "champion") == shown(page, "challenger") == listed(service, user_id=USER, n=10)
    assert shown(page, "history")

    page.locator(".list.challenger button").nth(2).click()
    expect(page.locator(".verdict")).to_have_text("Recommended. It is in place 3 of 10.")
    expect(page.locator(".switch [aria-pressed=true]")).to_have_text("v2")
    page.locator(".list.history button").first.click()
    expect(page.locator(".verdict")).to_contain_text("Already seen.")

    page.get_by_role("button", name="Another user").click()
    expect(page).not_to_have_url(re.compile(USER))

    ask(service, "/recommend", user_id="marker")
    ask(service, "/recommend", user_id="marker", exclude="shown", dry_run=True)  # It waits for the log.
    with EventLog(site.registry.project.log_url) as log:
        assert log.user_news([USER, "marker"], 0, 0).keys() == {"marker"}


def test_why_not_takes_an_id_or_a_title(page, service):
    eleventh = ask(service, "/explain", item_id=listed(service, user_id=USER, n=11)[-1])
    page.get_by_label("Why not").fill(eleventh["title"].upper())
    page.locator("#matches button", has_text=eleventh["item_id"]).click()
    expect(page.locator(".verdict")).to_contain_text("Outranked. The ranker put it at 11 of")

    enter(page, "Why not", "no such thing")
    expect(page.locator(".verdict")).to_contain_text("Unknown item.")
    enter(page, "Why not", eleventh["item_id"])
    expect(page.locator(".stages .dropped")).to_contain_text("Rank")


def test_titles_and_ids_stay_text(page, service):
    ask(service, "/items", items=[{"item_id": "<b>id</b>", "title": MARKUP, "brand": MARKUP, "hidden": True}])
    ask(service, "/events", events=[{"user_id": "<i>me</i>", "item_id": "<b>id</b>", "type": "click"}])
    enter(page, "User", "<i>me</i>")
    page.locator(".list.history button", has_text=MARKUP).click()

    expect(page.locator(".heading h2")).to_have_text(f"{MARKUP} <b>id</b>")
    expect(page.locator(".verdict")).to_contain_text("Hidden.")
    expect(page.locator("main script, main img")).to_have_count(0)
    expect(page).to_have_title("recfunnel console")


def test_a_forgotten_user_does_not_show(page, service):
    user_id = service.get("/console/api/users").json()[0]
    user_id = user_id if user_id != USER else "u0008"
    enter(page, "User", user_id)
    expect(page).to_have_url(re.compile(user_id))
    expect(page.locator("#profile")).to_contain_text("age_group")

    ask(service, "/forget", user_id=user_id)
    page.reload()
    expect(page.locator("#profile")).to_have_text("historynone: a new visitor")
    assert shown(page, "history") == []
    assert all(user_id not in service.get("/console/api/users").json() for _ in range(40))


def test_the_experiment_and_the_links_are_shown(page, site):
    interval = site.status.experiment.look.interval
    expect(page.locator(".interval b")).to_have_text(str(interval).replace("-", "\N{MINUS SIGN}"))
    expect(page.locator("polyline.estimate")).to_have_attribute("points", re.compile(r"^\S+ \S+ \S+$"))
    expect(page.get_by_role("link", name="MLflow")).to_have_attribute("href", "http://127.0.0.1:5000")
    expect(page.get_by_role("link", name="Prefect")).to_have_attribute("href", "http://127.0.0.1:4200")


def test_a_course_holds_the_looks_of_one_experiment(project_copy):
    site = Site(project_copy)

    def course():
        return experiment.read(mlflow_store.tracking_uri(site.registry.project), site.registry.lineup().experiment)

    assert course() is None
    site.visit()
    for version, lift in [(2, -0.6), (3, 0.0)]:  # The two share a run, as a version that tries twice does.
        site.admit(seed=version)
        assert course() == experiment.Course(1, version, True, None, [])
        site.visit(users=2000, lift=lift)
        site.look()
        found = course()
        assert (found.challenger, found.running, len(found.points)) == (version, not lift, 1)
        assert found.points[0].high == found.look["interval"]["high"]
