import json
import subprocess
import sys

import prefect
import pytest

from recfunnel import UserError
from recfunnel.api.opening import open_project
from recfunnel.flows.gates import overrides
from recfunnel.flows.registry import Registry
from recfunnel.flows.running import deployments, launch
from tests.flows.helpers import add_version


def test_the_guardrails_start_without_the_training_libraries():
    script = "import sys, recfunnel.flows.running.deployments; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "faiss", "numba", "great_expectations", "bentoml"}.intersection(modules)


@pytest.mark.slow
def test_the_schedule_skips_an_overlap_keeps_to_the_winning_recipe_and_notes_a_failure(project_copy):
    project_copy.config.write_text(project_copy.config.read_text() + "[training]\nseed = 1\n")
    project = open_project(project_copy.config)
    registry = Registry(project)
    overrides.promote(registry, add_version(registry).number)
    overrides.roll_back(registry)

    with launch.prefect_api(project) as url, launch.connected_to(url()), prefect.tags("auto-scheduled"):
        with deployments.lock_of(project, "train"):
            assert deployments.train(project.config_path) is None
        assert "was skipped" in (project.state / "notifications/train-skipped.json").read_text()
        outcome = deployments.train(project.config_path)
        assert (project.state / "notifications/train-skipped.json").read_text() == "[]"
        assert (outcome.version, outcome.is_new) == (1, False)

        project.config_path.write_text("not TOML")
        with pytest.raises(UserError):
            deployments.guardrails(project.config_path)
    [told] = json.loads((project.state / "notifications/guardrails.json").read_text())
    assert "not valid TOML" in told
