"""What the service promises, asked of the real one. Swaps and kills are in test_resilience.py."""

import sqlite3
import sys
from contextlib import closing
from itertools import count

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recfunnel
from recfunnel.api.opening import open_project
from recfunnel.components.data.loading import load_dataset
from tests.projects import eventually, serving
from tests.promises import filters, passes
from tests.serving.asking import ask, click, item_ids, scores

AT = 1_750_000_000
IDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12) | st.sampled_from(["007", "NA"])
serial = count()
few = settings(max_examples=25)


@pytest.fixture(scope="module")
def project(trained_project, tmp_path_factory):
    return trained_project.copy_to(tmp_path_factory.mktemp("promises") / "shop")


@pytest.fixture(scope="module")
def service(project):
    """Two workers, and a new connection for each request, so that either may answer."""
    with serving(sys.executable, "-m", "recfunnel", "serve", "--workers", 2, cwd=project.folder) as client:
        client.headers["Connection"] = "close"
        yield client


@pytest.fixture(scope="module")
def data(project):
    return load_dataset(open_project(project.config).config, project.folder)


@pytest.fixture(scope="module")
def catalogue(data):
    """The items as the tests have left them. Hidden ones are None."""
    return {row["item_id"]: row for row in data.items.to_dicts()}


def visits(data):
    return st.fixed_dictionaries(
        {"dry_run": st.just(True), "timestamp": st.just(AT)},
        optional={
            "user_id": st.sampled_from(data.users["user_id"].to_list()) | IDS,
            "context": st.fixed_dictionaries({"device": st.sampled_from(["mobile", "fridge", 7, None])}),
            "user_features": st.fixed_dictionaries({"country": IDS, "average_order": st.floats(-1e9, 1e9)}),
        },
    )


def logged(project, query):
    with closing(sqlite3.connect(project.folder / ".recfunnel/log/events.db")) as database:
        return database.execute(query).fetchall()


@given(draws=st.data(), n=st.integers(1, 200), exclude=st.sampled_from(["clicked", "shown", "none"]))
@pytest.mark.parametrize("route", ["/recommend", "/recall"])
def test_a_list_is_exactly_as_full_as_it_can_be_with_eligible_items(service, data, catalogue, route, draws, n, exclude):
    visit, conditions = draws.draw(visits(data)), draws.draw(filters(data.items))
    events = data.events.filter(user_id=visit.get("user_id", ""))
    seen = {"clicked": events.filter("clicked"), "shown": events, "none": events.clear()}[exclude]["item_id"]
    eligible = {item for item, row in catalogue.items() if row and passes(row, conditions)} - set(seen)
    found = item_ids(service, route, n=n, exclude=exclude, filter=conditions, **visit)
    assert len(set(found)) == len(found) == min(n, len(eligible))
    assert set(found) <= eligible


@few
@given(draws=st.data(), others=st.lists(IDS.map("?{}".format), max_size=3, unique=True))
def test_a_score_does_not_depend_on_other_candidates_and_unknown_items_go_last(service, data, draws, others):
    visit = draws.draw(visits(data))
    known = draws.draw(st.lists(st.sampled_from(data.items["item_id"].to_list()), min_size=1, max_size=9, unique=True))
    together = scores(service, "/rank", item_ids=others + known, **visit)
    assert list(together)[len(known) :] == others
    assert scores(service, "/rank", item_ids=known[:1], **visit)[known[0]] == pytest.approx(
        together[known[0]], abs=1e-5
    )
    whole = scores(service, "/recommend", n=200, exclude="none", **visit)
    some = scores(service, "/recommend", exclude="none", filter={"item_id": known}, **visit)
    assert some == pytest.approx({item: whole[item] for item in some}, abs=1e-4)


@few
@given(name=IDS, place=st.integers(0, 4))
def test_a_click_changes_the_next_answer_of_every_worker_and_of_python(service, python_funnel, name, place):
    visit = {"user_id": f"{next(serial)} {name}", "timestamp": AT, "dry_run": True}
    before = scores(service, "/recommend", **visit)
    clicked = list(before)[place]
    assert click(service, visit["user_id"], clicked, timestamp=AT)["accepted"] == 1
    [expected] = python_funnel.recommend([recfunnel.Request(visit["user_id"], at=AT)], 20)
    for _ in range(3):
        after = scores(service, "/recommend", **visit)
        assert clicked not in after
        assert all(score != before.get(item) for item, score in after.items())
        assert list(after) == expected.item_ids


@pytest.fixture(scope="module")
def python_funnel(project):
    return recfunnel.load(project.config)


@few
@given(name=IDS, draws=st.data())
def test_a_new_item_is_recommended_at_once_under_its_own_id_until_it_is_hidden(service, data, catalogue, name, draws):
    row = draws.draw(st.sampled_from(data.items.to_dicts())) | {"item_id": f"{name} {next(serial)}"}
    ask(service, "/items", items=[row])
    catalogue[row["item_id"]] = row
    assert row["item_id"] in item_ids(service, "/recommend", n=1000, filter={"category": row["category"]})
    if draws.draw(st.booleans()):
        ask(service, "/items", items=[{"item_id": row["item_id"], "hidden": True}])
        catalogue[row["item_id"]] = None
        assert row["item_id"] not in item_ids(service, "/recommend", n=1000)
        assert row["item_id"] not in item_ids(service, "/similar_items", item_id=data.items["item_id"][0], n=1000)


def test_a_history_of_any_length_is_excluded(service, catalogue):
    *seen, left = [item for item, row in catalogue.items() if row]
    events = [{"user_id": "glutton", "item_id": item, "type": "click"} for item in seen[:1] + seen[1:] * 50]
    ask(service, "/events", events=events)
    assert item_ids(service, "/recommend", user_id="glutton") == [left]


def test_under_shown_pages_follow_one_another_but_a_dry_run_turns_none(service):
    visit = {"user_id": "reader", "exclude": "shown", "n": 10, "timestamp": AT}
    first = item_ids(service, "/recommend", dry_run=True, **visit)
    pages = [item_ids(service, "/recommend", **visit) for _ in range(6)]
    assert pages[0] == first
    assert len({item for page in pages for item in page}) == 60


@few
@given(batches=st.lists(st.lists(st.integers(0, 5), max_size=5), max_size=4))
def test_a_repeated_event_id_counts_once(service, batches):
    run, event = next(serial), {"user_id": "retrier", "item_id": "i0001", "type": "impression"}
    receipts = [ask(service, "/events", events=[event | {"event_id": f"{run}-{n}"} for n in ids]) for ids in batches]
    assert sum(receipt["accepted"] for receipt in receipts) == len({n for ids in batches for n in ids})


def test_an_answer_is_logged_with_its_version_and_arm_unless_it_is_a_dry_run(service, project):
    ask(service, "/recommend", user_id="watched", dry_run=True)
    answer = ask(service, "/recommend", user_id="watched", n=3, context={"device": "mobile", "password": "secret"})
    query = "SELECT request_id, version, arm, context FROM recfunnel_responses WHERE user_id = 'watched'"
    assert eventually(lambda: logged(project, query)) == [(answer["request_id"], 1, "champion", '{"device":"mobile"}')]


def test_a_profile_takes_effect_and_a_forgotten_user_is_a_stranger(service, project, data):
    visit, user = {"timestamp": AT, "dry_run": True}, "leaver"
    stranger = scores(service, "/recommend", **visit)
    ask(service, "/users", users=[data.users.row(0, named=True) | {"user_id": user}])
    assert scores(service, "/recommend", user_id=user, **visit) != stranger
    click(service, user, "i0001")
    ask(service, "/forget", user_id=user)
    assert scores(service, "/recommend", user_id=user, **visit) == stranger
    assert not any(user.encode() in path.read_bytes() for path in (project.folder / ".recfunnel/log").iterdir())


def test_a_bad_row_refuses_its_whole_batch_and_names_the_column(service):
    response = service.post("/items", json={"items": [{"item_id": "good"}, {"item_id": "bad", "price": "cheap"}]})
    assert (response.status_code, response.json()["error"]) == (400, "'price' takes a number, not 'cheap'.")
    assert "good" not in item_ids(service, "/recommend", n=1000)


def test_a_locked_log_refuses_events_and_still_lets_the_service_answer(service, project):
    event = {"user_id": "patient", "item_id": "i0001", "type": "click", "event_id": "patient"}
    with closing(sqlite3.connect(project.folder / ".recfunnel/log/events.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        assert service.post("/events", json={"events": [event]}).status_code == httpx.codes.SERVICE_UNAVAILABLE
        answer = ask(service, "/recommend", user_id="patient")
    assert ask(service, "/events", events=[event])["accepted"] == 1
    query = "SELECT request_id FROM recfunnel_responses WHERE user_id = 'patient'"
    assert eventually(lambda: logged(project, query)) == [(answer["request_id"],)]
