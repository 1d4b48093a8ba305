"""A chain of daily warm starts against one training from scratch: processor time, and quality on what follows.

    python -m benchmarks.warm [CONFIG] [--days 30] [--test-days 14]

The data is the project's, or else a simulated shop's. Its last `--test-days` are never trained on. A day with too few
clicks for a warm start, which would break the chain, is added to the next.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import recfunnel
from benchmarks.common import print_table
from recfunnel.components.bundle import Bundle
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import load_config
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.durations import DAY
from recfunnel.components.evaluation.metrics import ndcg_at
from recfunnel.components.funnel import Funnel
from recfunnel.components.refresh import refreshed
from recfunnel.components.simulator import Shop
from recfunnel.components.steps import run_all
from recfunnel.components.warm.start import MIN_NEW_CLICKS, NEW_REQUESTS

N = 20


def until(dataset: Dataset, days_back: int) -> Dataset:
    return replace(dataset, events=dataset.events.filter(pl.col(TIME) <= pl.col(TIME).max() - days_back * DAY))


def quality(bundle: Bundle, later: pl.DataFrame, shop: Shop | None) -> dict[str, str]:
    wanted = later.filter(CLICKED).group_by(USER, maintain_order=True).agg(pl.col(ITEM).unique())
    lists = [each.item_ids for each in Funnel(bundle).recommend([recfunnel.Request(user) for user in wanted[USER]], N)]
    hits = np.array([np.isin(found, clicked) for found, clicked in zip(lists, wanted[ITEM].to_list(), strict=True)])
    figures = {f"ndcg@{N}": ndcg_at(hits, wanted[ITEM].list.len().to_numpy(), N)}
    if shop:
        pairs = wanted[USER].to_numpy().repeat(N).tolist(), np.ravel(lists).tolist()
        figures["True click rate"] = shop.click_probability(*pairs, bundle.snapshot.end).mean()
    return {name: f"{value:.4f}" for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("config", type=Path, nargs="?")
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--test-days", type=int, default=14)
    args = parser.parse_args()
    days = 30 + args.days + args.test_days
    shop = None if args.config else Shop(days=days, visits_per_user=days / 6)  # The default shop's daily visits.
    config = shop.config() if shop else load_config(args.config)
    dataset = shop.dataset() if shop else load_dataset(config, args.config.parent)
    known = until(dataset, args.test_days)

    with tempfile.TemporaryDirectory() as scratch:

        def train(days_back: int, start: Path | None = None) -> tuple[Path, float]:
            began, folder = time.process_time(), Path(tempfile.mkdtemp(dir=scratch))
            return run_all(until(dataset, days_back), config, folder, start=start), time.process_time() - began

        first, _ = train(args.test_days + args.days)
        last, seconds = first, {True: [], False: []}
        for days_back in reversed(range(args.test_days, args.test_days + args.days)):
            new = until(dataset, days_back).events.filter(pl.col(TIME) > Bundle.load(last).snapshot.end)
            if new[CLICKED].sum() >= MIN_NEW_CLICKS:
                last, spent = train(days_back, last)
                seconds[NEW_REQUESTS in Bundle.load(last).evaluation.choices].append(spent)
        full, full_seconds = train(args.test_days)
        rows = {
            "The first model, refreshed": (first, ""),
            f"{len(seconds[True])} warm starts, {len(seconds[False])} from scratch": (
                last,
                f"{np.mean(seconds[True]):.1f}",
            ),
            "From scratch": (full, f"{full_seconds:.1f}"),
        }
        later = dataset.events.slice(len(known.events))
        print_table(
            [
                {"": name, "Seconds": spent} | quality(refreshed(Bundle.load(folder), known), later, shop)
                for name, (folder, spent) in rows.items()
            ]
        )


if __name__ == "__main__":
    main()
