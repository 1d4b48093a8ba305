import signal

import pytest
from hypothesis import HealthCheck, settings

import recfunnel  # noqa: F401  (switches telemetry off before any other import)
from recfunnel.components.simulator import Shop

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_shop():
    return Shop(users=400, items=150)
