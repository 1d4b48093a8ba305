"""The time and memory of one `recfunnel gate` over a large log of simulated traffic.

    python -m benchmarks.look DIR [--exposures 10000000]

The log has that many exposures in the experiment, and a fifth as many again from the days before it.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import recfunnel
from benchmarks.common import print_table
from recfunnel.api.opening import open_registry
from recfunnel.components.durations import DAY
from recfunnel.components.experiment import Experiment
from recfunnel.components.log.records import Event, Response
from recfunnel.components.log.store import EventLog
from recfunnel.components.simulator import Shop

USERS, ITEMS, SHOWN, CLICK_RATE = 100_000, 50_000, 20, 0.05
BATCH = 10_000


def write_traffic(log: EventLog, exposures: int, start: float, days: float, experiment: Experiment | None) -> None:
    rng = np.random.default_rng(exposures)
    times = np.linspace(start, start + days * DAY, exposures // SHOWN, endpoint=False)
    for batch in np.array_split(times, len(times) // BATCH + 1):
        responses, clicks = [], []
        for moment in batch.tolist():
            user, request = f"user-{rng.integers(USERS)}", rng.bytes(16).hex()
            items = [f"item-{number}" for number in rng.integers(ITEMS, size=SHOWN).tolist()]
            arm, salt = (experiment.arm(user), experiment.salt) if experiment else ("champion", None)
            responses.append(Response(request, moment, user, "recommend", 1, arm, salt, items, [0.0] * SHOWN))
            liked = items[: rng.binomial(SHOWN, CLICK_RATE)]
            clicks += [Event(user, item, True, moment + 5, request_id=request) for item in liked]
        log.add_responses(responses)
        log.add_events(clicks)


def prepare(folder: Path, exposures: int) -> None:
    """Two versions, of which the second is made the challenger as a person would in MLflow."""
    config = Shop(users=300, items=120).write_project(folder)
    recfunnel.train(config)
    registry = open_registry(config)
    first = registry.get()
    [model] = registry.client.get_run(first.run_id).outputs.model_outputs
    second = registry.add(model.model_id, first.run_id, "the same model")
    registry.client.set_registered_model_alias("recfunnel", "challenger", str(second.number))
    everyone, start = registry.lineup().experiment.model_copy(update={"enrolment": 1.0}), time.time() - 5 * DAY
    with EventLog(registry.project.log_url) as log:
        write_traffic(log, exposures // 5, start - DAY, 1, None)
        write_traffic(log, exposures, start, 5, everyone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="Made on the first run, and used again on later ones.")
    parser.add_argument("--exposures", type=int, default=10_000_000)
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        prepare(arguments.folder, arguments.exposures)
    began = time.perf_counter()
    command = subprocess.Popen([sys.executable, "-m", "recfunnel", "gate"], cwd=arguments.folder)
    _, _, usage = os.wait4(command.pid, 0)
    seconds = {"seconds": time.perf_counter() - began, "CPU seconds": usage.ru_utime + usage.ru_stime}
    print_table([{name: f"{value:.2f}" for name, value in {**seconds, "peak GB": usage.ru_maxrss / 2**20}.items()}])


if __name__ == "__main__":
    main()
