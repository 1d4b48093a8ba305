import pytest

from recfunnel import UserError
from recfunnel.components.log.moving import settle
from recfunnel.components.log.records import ItemNews
from recfunnel.components.log.store import EventLog
from recfunnel.components.log.tables import metadata
from tests.components.log.records import click, response


@pytest.fixture
def file(tmp_path):
    with EventLog(f"sqlite:///{tmp_path / 'old.db'}") as log:
        log.add_events([click(f"user {number}", "a", number, event_id=str(number)) for number in range(1500)])
        log.add_responses([response("request", "user 1", "ab")])
        log.upsert_items([ItemNews("a", {"brand": "x"}, True)])
        log.upsert_users({"user 1": {"age": 30}})
        log.forget("user 0")
    return tmp_path / "old.db"


def contents(url):
    with EventLog(url) as log, log.database.reading() as connection:
        return {name: set(connection.execute(table.select())) for name, table in metadata.tables.items()}


def test_every_row_is_carried_once_and_the_new_log_goes_on_from_there(file, url):
    before = contents(old := f"sqlite:///{file}")
    settle(file, old)
    settle(file, url)
    file.with_suffix(".moved.db").rename(file)  # As if killed just after the commit.
    settle(file, url)
    assert all(before.values())
    assert contents(url) == before
    assert [path.name for path in file.parent.glob("old*") if path.suffix != ".lock"] == ["old.moved.db"]
    with EventLog(url) as log:
        assert log.add_events([click("new", "a", event_id=str(number)) for number in range(1499, 1503)]) == 3
    settle(file, url)
    with pytest.raises(UserError, match="has moved"):
        settle(file, old)


def test_two_logs_with_rows_are_refused_and_left_as_they_are(file, url, log):
    log.forget("another")
    before = contents(url), contents(f"sqlite:///{file}")
    with pytest.raises(UserError, match="cannot be merged"):
        settle(file, url)
    assert (contents(url), contents(f"sqlite:///{file}")) == before


def test_a_log_that_a_service_has_open_stays(file, tmp_path):
    with EventLog(f"sqlite:///{file}") as service:
        with pytest.raises(UserError, match="Stop the service"):
            settle(file, f"sqlite:///{tmp_path / 'new.db'}")
        assert service.add_events([click("new", "a")]) == 1
