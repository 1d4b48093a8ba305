import json
import socket

import pytest

from tests.projects import Workspace


def test_simulate_refuses_a_project_that_is_not_a_simulated_shop(untrained_project):
    (untrained_project.folder / "shop.json").unlink()
    assert "would spoil a real project" in untrained_project.fail("simulate")


@pytest.mark.slow
def test_the_demo_ends_with_a_promotion_and_a_rollback_by_the_live_gate(tmp_path):
    assert "is recommended" in Workspace(tmp_path).succeed("demo", "demo").stdout
    project = Workspace(tmp_path / "demo")
    status = json.loads(project.succeed("status", "--json").stdout)
    verdicts = [(each["version"], each["decision"]) for each in status["decisions"] if each["by"] == "live gate"]
    assert verdicts == [(2, "promoted"), (3, "rolled_back")]
    assert (status["champion"], status["challenger"], status["notes"]) == (2, None, [])

    assert "v2: " in project.succeed("simulate", "--days", 1, "--visits", 50).stdout
    assert json.loads(project.succeed("status", "--json").stdout)["live_events"] > status["live_events"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Cannot use" in project.fail("simulate", "--url", f"http://127.0.0.1:{deaf.getsockname()[1]}")
