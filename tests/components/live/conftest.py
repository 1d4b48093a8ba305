import pytest

from recfunnel.components.funnel import Funnel
from recfunnel.components.log.store import EventLog


@pytest.fixture
def log(tmp_path):
    with EventLog(f"sqlite:///{tmp_path / 'events.db'}") as log:
        yield log


@pytest.fixture
def live(bundle_folder, log):
    return Funnel.load(bundle_folder, log)
