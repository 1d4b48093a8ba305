"""Kills, full disks, locks and lost servers."""

import random
import resource
import signal
import sqlite3
import stat
import subprocess
import sys
import traceback
from contextlib import closing, contextmanager

import pytest

from recfunnel.components.errors import UserError
from recfunnel.components.log import engines
from recfunnel.components.log.records import ItemNews
from recfunnel.components.log.store import EventLog, LogUnavailable
from tests.components.log.records import click, response
from tests.projects import free_port
from tests.servers import PASSWORD

WRITER = """
import itertools, sys
from recfunnel.components.log.records import Event
from recfunnel.components.log.store import EventLog
log = EventLog(sys.argv[1])
for batch in itertools.count():
    log.add_events([Event("u", str(batch), True, batch, f"{batch}.{n}") for n in range(50)])
    print(batch, flush=True)
"""
WRITES = [
    lambda log: log.add_events([click("u", "a", event_id="1")]),
    lambda log: log.add_responses([response("1", "u", "a")]),
    lambda log: log.upsert_items([ItemNews("a", {}, True)]),
    lambda log: log.upsert_users({"u": {}}),
    lambda log: log.forget("v"),
]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.2)


@pytest.fixture
def sqlite_log(tmp_path):
    with EventLog(f"sqlite:///{tmp_path / 'events.db'}") as log:
        yield log


def clicked(log):
    return [item for item, _, _ in log.user_news(["u"], 0, None)["u"].events]


def assert_refuses_every_write(log, reason):
    for write in WRITES:
        with pytest.raises(LogUnavailable, match=reason):
            write(log)


@contextmanager
def no_room_on_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_killed_writer_leaves_every_acknowledged_batch_and_no_half_of_one(url):
    with subprocess.Popen([sys.executable, "-c", WRITER, url], stdout=subprocess.PIPE, text=True) as writer:
        acknowledged = [writer.stdout.readline() for _ in range(20)]
        writer.send_signal(signal.SIGKILL)
        acknowledged += writer.stdout.readlines()
    with EventLog(url) as log:
        assert log.add_events([click("u", "0", event_id="0.0")]) == 0
        assert len(clicked(log)) == log.event_count() in (50 * len(acknowledged), 50 * len(acknowledged) + 50)


def test_a_full_disk_acknowledges_nothing_and_passes(sqlite_log):
    sqlite_log.add_events([click("u", "before")])
    with no_room_on_disk():
        assert_refuses_every_write(sqlite_log, "disk")
        assert clicked(sqlite_log) == ["before"]
    assert WRITES[0](sqlite_log) == 1
    assert (clicked(sqlite_log), sqlite_log.event_count()) == (["before", "a"], 2)


def test_a_lock_stops_writers_for_a_while_and_readers_not_at_all(url, log):
    log.add_events([click("u", "before")])
    with EventLog(url) as other, other.database.writing():
        assert_refuses_every_write(log, "lock")
        with EventLog(url) as newcomer:
            assert clicked(log) == clicked(newcomer) == ["before"]
    assert WRITES[0](log) == 1


def test_a_clock_that_goes_back_hides_no_news(log, monkeypatch):
    log.add_events([click("u", "before")])
    since = log.clock()
    monkeypatch.setattr("time.time", lambda: since - 3600)
    log.add_events([click("u", "after")])
    assert log.user_news(["u"], since, None)["u"].events == [("after", 0, True)]


def bytes_in(folder):
    """Read by another process: closing the database's file in this one would drop SQLite's locks."""
    return subprocess.run(["cat", *folder.iterdir()], capture_output=True, check=True).stdout


def fill_with_people(sqlite_log):
    """Enough for rows to move between pages."""
    rng = random.Random(0)
    users = [f"person-{rng.getrandbits(64):016x}" for _ in range(100)]
    for _ in range(60):
        sqlite_log.add_events([click(user, "a", event_id=f"{user}{rng.random()}") for user in rng.choices(users, k=99)])
        sqlite_log.add_responses([response("r", user, "abc") for user in rng.choices(users, k=30)])
        sqlite_log.upsert_users({user: {"note": user * rng.randrange(9)} for user in rng.choices(users, k=9)})
    return users


def test_no_byte_of_a_forgotten_user_stays_in_the_files(sqlite_log, tmp_path):
    users = fill_with_people(sqlite_log)
    for user in users[1:50]:
        sqlite_log.forget(user)
        assert bytes_in(tmp_path).count(user.encode()) == 0
    assert users[0].encode() in bytes_in(tmp_path)


def test_rows_are_overwritten_in_a_log_too_large_to_rewrite(sqlite_log, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "_QUICK_TO_REWRITE", 0)
    sqlite_log.add_events([click("leaver", "a"), click("stayer", "a")])
    sqlite_log.forget("leaver")
    assert (b"leaver" in bytes_in(tmp_path), b"stayer" in bytes_in(tmp_path)) == (False, True)


def test_the_traces_left_in_a_large_log_are_cleared_later_and_only_once(sqlite_log, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "_QUICK_TO_REWRITE", 0)
    leavers = fill_with_people(sqlite_log)[:50]
    for user in leavers:
        sqlite_log.forget(user)
    overwritten = bytes_in(tmp_path)
    assert any(user.encode() in overwritten for user in leavers)
    sqlite_log.finish_forgetting()
    rewritten = bytes_in(tmp_path)
    assert not any(user.encode() in rewritten for user in leavers)
    written_at = (tmp_path / "events.db").stat().st_mtime_ns
    sqlite_log.finish_forgetting()
    assert (tmp_path / "events.db").stat().st_mtime_ns == written_at


def test_forget_says_so_when_a_reader_keeps_it_from_erasing(sqlite_log, tmp_path):
    sqlite_log.add_events([click("u", "a")])
    with closing(sqlite3.connect(tmp_path / "events.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM recfunnel_events")
        with pytest.raises(LogUnavailable, match="the rows are deleted"):
            sqlite_log.forget("u")
    sqlite_log.forget("u")
    assert (tmp_path / "events.db-wal").stat().st_size == 0


def test_the_files_are_the_owners_alone_in_a_folder_of_any_name(tmp_path):
    (folder := tmp_path / "50%20off? #1").mkdir()
    with EventLog(f"sqlite:///{folder / 'events.db'}") as log:
        WRITES[0](log)
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert set(modes.values()) == {0o600}
    assert {"events.db", "events.db-wal"} <= set(modes)


def test_a_file_that_is_no_log_gets_a_message(tmp_path):
    (tmp_path / "events.db").write_text("user_id,item_id\n" * 100)
    for name, reason in (("events.db", "not a database"), ("absent/events.db", "No such file")):
        with pytest.raises(LogUnavailable, match=reason):
            EventLog(f"sqlite:///{tmp_path / name}")


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://shop:{secret}@127.0.0.1:{port}/log",
        "postgres://127.0.0.1:{port}/log?password={secret}",
        "postgresql://shop:a@{secret}@127.0.0.1:{port}/log",
        "postgresql://127.0.0.1:{secret}/log",
        "mysql://shop:{secret}@127.0.0.1:{port}/log",
        "shop:{secret}",
        "sqlite:///relative.db",
    ],
)
def test_a_bad_address_gets_a_message_without_the_password(address):
    with pytest.raises(UserError) as caught:
        EventLog(address.format(secret=PASSWORD, port=free_port()))
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.slow
def test_the_log_survives_a_crash_of_its_server(postgres):
    with EventLog(postgres.new_log_url()) as log:
        log.add_events([click("u", "before")])
        assert clicked(log) == ["before"]
        postgres.stop()
        try:
            assert_refuses_every_write(log, "connection")
            with pytest.raises(LogUnavailable):
                clicked(log)
        finally:
            postgres.start()
        assert WRITES[0](log) == 1
        assert clicked(log) == ["before", "a"]
        with pytest.raises(UserError, match="cannot hold this value"):
            log.add_events([click("u\0", "a")])
