import pytest
from hypothesis import HealthCheck, settings

import recfunnel  # noqa: F401  (switches telemetry off before any other import)
from recfunnel.components.simulator import Shop

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_shop():
    return Shop(users=400, items=150)
