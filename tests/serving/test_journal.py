import random

import pytest
from sqlalchemy import select

from recfunnel.components.log.store import EventLog, LogUnavailable
from recfunnel.components.log.tables import responses
from recfunnel.serving.journal import Journal
from tests.components.log.records import response


def logged(log):
    with log.database.reading() as connection:
        return sorted(connection.scalars(select(responses.c.request_id)))


def test_a_batch_whose_commit_went_unacknowledged_is_not_written_twice(tmp_path):
    class Forgetful(EventLog):
        def add_responses(self, batch, *, again):
            super().add_responses(batch, again=again)
            if not again:
                raise LogUnavailable("the connection was lost")

    with Forgetful(f"sqlite:///{tmp_path}/events.db") as log:
        journal = Journal(log)
        for request in "12":
            journal.add(response(request, "u", "ab"))
            journal.flush()
        journal.close()
        assert logged(log) == ["1", "2"]


@pytest.mark.slow
@pytest.mark.parametrize("user", ["u\0", random.Random(0).randbytes(4000).hex()], ids=["null byte", "too long"])
def test_a_response_that_the_log_cannot_hold_does_not_keep_out_the_others(postgres, user):
    with EventLog(postgres.new_log_url()) as log:
        journal = Journal(log)
        for request, asker in zip("123", ("before", user, "after"), strict=True):
            journal.add(response(request, asker, "ab"))
        journal.close()
        assert logged(log) == ["1", "3"]
