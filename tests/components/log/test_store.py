import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from recfunnel.components.errors import UserError
from recfunnel.components.log import tables
from recfunnel.components.log.records import ItemNews, UserNews
from recfunnel.components.log.store import EventLog
from tests.components.log.records import click, impression, response


def news_of(log, user, since=0.0):
    return log.user_news([user], since, returned_since=0).get(user)


def test_a_repeated_event_id_counts_once(log):
    assert log.add_events([click("u", "a", event_id="1"), click("u", "a", event_id="1"), click("u", "b")]) == 2
    assert log.add_events([click("u", "a", event_id="1"), click("u", "b")]) == 1
    assert log.add_events([]) == 0
    assert log.add_events([click("v", "a", event_id=str(n)) for n in range(5000)]) == 4999
    assert log.event_count() == 5002
    assert [item for item, _, _ in news_of(log, "u").events] == ["a", "b", "b"]


def test_news_is_what_was_received_later_whatever_its_time(log):
    log.add_events([click("u", "a", 50)])
    since = log.clock()
    log.add_events([click("u", "z", 20), impression("u", "c", 10), click("u", "b", 20), click("v", "a", 20)])
    assert log.user_news(["u", "stranger"], since, returned_since=None) == {
        "u": UserNews([("c", 10, False), ("z", 20, True), ("b", 20, True)], [])
    }
    assert news_of(log, "u", log.clock()) is None


@pytest.mark.parametrize("name", ["007", "NA", "null", "'; --", '"%s"', ":user ?", "名前 🙂", " "])
def test_ids_come_back_as_given(log, name):
    log.add_events([click(name, name)])
    log.add_responses([response(name, name, [name])])
    log.upsert_users({name: {name: name}})
    log.upsert_items([ItemNews(name, {name: [name]}, None)])
    assert news_of(log, name) == UserNews([(name, 0, True)], [name], {name: name})
    assert log.item_news(0, 0)[1] == [ItemNews(name, {name: [name]}, None)]


def test_returned_items_outlive_a_snapshot_until_impressions_replace_them(log):
    log.add_responses([response("1", "u", "ab"), response("2", "u", "cd"), response("3", "u", "ef", route="rank")])
    log.add_events([click("u", "a", request_id="1"), impression("u", "c", request_id="2"), impression("u", "x")])
    assert news_of(log, "u", log.clock()).returned == ["a", "b"]
    assert log.user_news(["u"], log.clock(), returned_since=None) == {}
    assert log.user_news(["u"], log.clock(), returned_since=log.clock()) == {}


def test_upserts_keep_what_they_do_not_mention(log):
    log.upsert_items([ItemNews("a", {"price": 1.0, "brand": "x"}, True), ItemNews("a", {"tags": ["t"]}, None)])
    log.upsert_users({"u": {"age": 30.0, "country": "NZ"}})
    since = log.clock()
    log.upsert_items([ItemNews("a", {"brand": None}, None)])
    log.upsert_users({"u": {"age": 31.0}})
    assert log.item_news(0, 0)[1] == [ItemNews("a", {"price": 1.0, "brand": None, "tags": ["t"]}, True)]
    assert log.item_news(since, 0)[1] == [ItemNews("a", {"brand": None}, True)]
    assert news_of(log, "u").profile == {"age": 31.0, "country": "NZ"}
    assert news_of(log, "u", since).profile == {"age": 31.0}
    log.upsert_items([ItemNews("a", {}, False)])
    assert log.item_news(0, 0)[1][0].hidden is False


def test_item_news_starts_after_the_snapshot_and_is_told_once(log):
    log.upsert_items([ItemNews("old", {}, None)])
    since = log.clock()
    assert log.item_news(since, 0) == (1, [])
    log.upsert_items([ItemNews("new", {}, None)])
    assert log.item_news(since, 1) == (2, [ItemNews("new", {}, None)])
    assert log.item_news(since, 2) == (2, [])


def test_a_follower_misses_nothing_while_others_write(url, log):
    def write(name):
        with EventLog(url) as own:
            for n in range(25):
                own.upsert_items([ItemNews(f"{name}{n}", {}, None), ItemNews(f"{name}{n // 2}", {"n": n}, None)])
                own.add_events([click("u", f"{name}{n}")])

    followed, revision, counts = {}, 0, []
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, name) for name in "abc"]
        while True:
            finished = all(writer.done() for writer in writers)
            revision, changed = log.item_news(0, revision)
            followed |= {item.item_id: item for item in changed}
            with log.database.reading() as connection:
                clock = log.clock()
                seen = connection.execute(tables.events.select().where(tables.events.c.received <= clock)).all()
            counts.append((clock, len(seen)))
            if finished:
                break
    assert [writer.result() for writer in writers] == [None] * 3
    assert list(followed.values()) == log.item_news(0, 0)[1]
    for clock, count in counts:
        assert count + len((news_of(log, "u", clock) or UserNews()).events) == 75


def test_a_forgotten_user_starts_afresh(log):
    for user in "uv":
        log.add_events([click(user, "a")])
        log.add_responses([response(user, user, "b")])
        log.upsert_users({user: {"age": 30.0}})
    since, buffered = log.clock(), response("late", "u", "c", time=4e9)
    log.forget("u")
    log.add_responses([buffered, response("anonymous", None, "c")])
    assert news_of(log, "u") == UserNews([], [], None, forgotten=True)
    assert news_of(log, "v") == UserNews([("a", 0, True)], ["b"], {"age": 30.0})
    assert log.forgotten(["u", "v"], since) == {"u"}
    assert log.forgotten(["u", "v"], log.clock()) == set()

    log.add_events([click("u", "d")])
    log.add_responses([response("new", "u", "e")])
    assert news_of(log, "u", since) == UserNews([("d", 0, True)], ["e"], None, forgotten=True)
    log.forget("u")
    assert news_of(log, "u") == UserNews([], [], None, forgotten=True)


def test_a_later_format_is_refused(url, log):
    with log.database.writing() as (connection, _):
        connection.execute(tables.head.update().values(format=tables.FORMAT + 1))
    with pytest.raises(UserError, match="Upgrade recfunnel"):
        EventLog(url)


def test_processes_may_create_the_log_together_and_import_nothing_heavy(url):
    script = f"""
import sys
from recfunnel.components.log.records import Event
from recfunnel.components.log.store import EventLog
print(sorted({{"torch", "polars", "numpy"}} & set(sys.modules)), flush=True)
input()
EventLog({url!r}).add_events([Event("u", "a", True, 0)])
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    workers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(4)]
    assert [worker.stdout.readline() for worker in workers] == ["[]\n"] * 4
    for worker in workers:
        worker.stdin.write("go\n")
    assert [worker.wait() for worker in workers] == [0] * 4
    with EventLog(url) as log:
        assert log.event_count() == 4


@pytest.mark.parametrize("returned_since", [None, 0])
def test_a_batch_of_users_has_the_news_that_each_has_alone(log, returned_since):
    log.add_events([click("early", "a")])
    since = log.clock()
    log.add_events([click("clicker", "a")])
    log.add_responses([response("1", "viewer", "ab")])
    log.upsert_users({"mover": {"city": "Oslo"}})
    log.forget("leaver")
    users = ["early", "clicker", "viewer", "mover", "leaver", *map(str, range(20))]
    alone = {user: news for each in users for user, news in log.user_news([each], since, returned_since).items()}
    assert log.user_news(users, since, returned_since) == alone
    assert len(alone) == (3 if returned_since is None else 4)
