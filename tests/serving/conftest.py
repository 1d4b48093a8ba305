import sys

import pytest

from tests.projects import serving


@pytest.fixture(scope="session")
def served_project(trained_project, tmp_path_factory):
    return trained_project.copy_to(tmp_path_factory.mktemp("served") / "my shop")


@pytest.fixture(scope="session")
def service(served_project):
    """Shared, so a test that tells it anything must use users and items of its own, or put things back."""
    with serving(sys.executable, "-m", "recfunnel", "serve", cwd=served_project.folder) as client:
        yield client
