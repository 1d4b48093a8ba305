"""Generated requests, and the requests of the manual."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.projects import serving

SERVE = (sys.executable, "-m", "recfunnel", "serve")
pytestmark = pytest.mark.slow


def test_the_manuals_examples_run_and_no_generated_request_gets_a_5xx(project_copy, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/serving.md").read_text()
    examples = re.findall(r"^curl localhost:3000/.*?'$", manual, re.MULTILINE | re.DOTALL)
    assert len(examples) >= 8
    with serving(*SERVE, cwd=project_copy.folder) as service:
        for example in examples:
            command = example.replace("localhost:3000", f"--fail-with-body --noproxy '*' {service.base_url}")
            answer = json.loads(subprocess.check_output(command, shell=True, stderr=subprocess.DEVNULL))
            assert answer.get("items") or answer.get("users") or answer.get("accepted"), example

        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.base_url}/docs.json"]
        options = "--checks not_a_server_error,response_schema_conformance --max-examples 40 --seed 0"
        result = subprocess.run(
            [*command, *options.split(), "--phases", "coverage,fuzzing"], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout
        assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 400
        assert "degraded" not in service.post("/recommend", json={"n": 1000}).json()
