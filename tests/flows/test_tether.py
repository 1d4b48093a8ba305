import subprocess
import sys

import psutil
import pytest

from tests.flows.helpers import survivors

CALLER = """
import os, sys
from recfunnel.flows.running import tether
tether.start([sys.executable, "-c", sys.argv[1]], os.environ, None).wait()
"""
SERVER_WITH_A_DETACHED_WORKER = """
import subprocess, time
subprocess.Popen(["sleep", "600"], start_new_session=True)
print("started", flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_nothing_outlives_the_caller(stop):
    command = [sys.executable, "-c", CALLER, SERVER_WITH_A_DETACHED_WORKER]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as caller:
        assert caller.stdout.readline() == b"started\n"
        family = psutil.Process(caller.pid).children(recursive=True)
        assert len(family) == 3
        getattr(caller, stop)()
    assert survivors(family) == []
