import pytest

from recfunnel.components.log.store import EventLog


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_log_url()
    return f"sqlite:///{tmp_path / 'events.db'}"


@pytest.fixture
def log(url):
    with EventLog(url) as log:
        yield log
