import pytest

from tests.infra.files import Infra


@pytest.fixture(scope="module")
def infra(tmp_path_factory):
    return Infra.copied_to(tmp_path_factory.mktemp("checkout") / "infra")


@pytest.fixture(scope="module")
def compose(infra):
    return infra.compose()
