"""The true click rate of the unattended loop against that of its first model, left frozen, in the simulated shop.

    python -m benchmarks.loop [--days 30] [--every 2] [--seed 0] [--plot docs/loop.svg]

Two copies of one project get the same visitors, each through its own service. One is retrained `--every` so many
nights and refreshed on the others. The other only follows the event log, as every service does.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import recfunnel
from benchmarks.common import print_table
from recfunnel.api.opening import open_registry
from recfunnel.api.training import shared_server
from recfunnel.cli.service import running_service
from recfunnel.components.simulator import Shop
from recfunnel.flows.simulation import SimulatedDay, Simulation

NAMES = ("Unattended loop", "First model, frozen")


def true_click_rate(day: SimulatedDay) -> float:
    served = day.versions.values()
    return float(np.average([each.true_click_rate for each in served], weights=[each.visits for each in served]))


def live(folder: Path, seed: int, days: int, every: int) -> np.ndarray:
    """[days, NAMES]"""
    config, rates = Shop(seed).write_project(folder / "loop"), []
    with shared_server(config):
        recfunnel.train(config)
        frozen = shutil.copytree(config.parent, folder / "frozen", ignore=shutil.ignore_patterns("prefect"))
        registries = open_registry(config), open_registry(frozen / config.name)
        with running_service(registries[0]) as one, running_service(registries[1]) as other:
            shops = Simulation(registries[0], one), Simulation(registries[1], other)
            for day in range(1, days + 1):
                rates.append([true_click_rate(shop.day()) for shop in shops])
                print(day, np.round(rates[-1], 4), flush=True)
                if day % every:
                    recfunnel.refresh(config)
                elif day < days:
                    print(recfunnel.train(config).summary, flush=True)
    print(Counter(f"{each.decision} by the {each.by}" for each in recfunnel.status(config).decisions))
    return np.array(rates)


def plot(rates: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(6.4, 3), layout="constrained")
    axes = figure.subplots()
    for name, line, colour in zip(NAMES, rates.T, ("#1f6feb", "#6e7781"), strict=True):
        axes.plot(np.arange(len(line)) + 1, line, color=colour, label=name)
    axes.set(xlabel="Simulated day", ylabel="True click rate", xlim=(1, len(rates)))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "loop"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--every", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rates = live(Path(folder), args.seed, args.days, args.every)
    spans = {"All days": rates, "First week": rates[:7], "Last week": rates[-7:]}
    print_table(
        [
            {"": name} | {span: f"{part[:, column].mean():.3f}" for span, part in spans.items()}
            for column, name in enumerate(NAMES)
        ]
    )
    print(f"The loop is ahead on {(rates[:, 0] > rates[:, 1]).sum()} of the {len(rates) - 1} days after the first.")
    if args.plot:
        plot(rates, args.plot)


if __name__ == "__main__":
    main()
