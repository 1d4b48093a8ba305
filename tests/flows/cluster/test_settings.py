import pytest

from recfunnel import UserError
from recfunnel.flows.cluster import workers_of
from recfunnel.flows.project import Project


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("address = 'tcp://127.0.0.1:1'", "needs storage.url"),
        ("address = 'tcp://127.0.0.1:1'\nworkers = 2", "not both"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message, tmp_path):
    (path := tmp_path / "recfunnel.toml").write_text(f"[events]\npath = 'events.csv'\n[dask]\n{settings}")
    with pytest.raises(UserError, match=message):
        workers_of(Project.open(path))
