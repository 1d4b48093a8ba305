"""Cuts tasks to tune on out of a benchmark task's training events. It never reads the task's `truth/`.

    python -m benchmarks.variants TASK OUT [--thin SHARE] [--users SHARE] [--no-features]

OUT has the form of a task, so the benchmark's scorer reads it. The options make harder relatives of it.
"""

import argparse
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl

from recfunnel.components import columns
from recfunnel.components.config import Config, load_config
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.features.corpus import last_slice

PAIR = [columns.USER, columns.ITEM]


def split(events: pl.DataFrame, last_event: bool, share: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    if not last_event:
        held = last_slice(events, share)
        return events.filter(~held), events.filter(held)
    # Each user's clock is shifted so that all last events fall on one instant.
    time = pl.col(columns.TIME)
    events = events.with_columns(time + time.max() - time.max().over(columns.USER))
    events = events.sort(columns.TIME, maintain_order=True)
    is_last = pl.col(columns.USER).is_last_distinct()
    return events.filter(~is_last), events.filter(is_last)


def write_questions(out: Path, config: Config, past: pl.DataFrame, held: pl.DataFrame) -> None:
    (out / "truth").mkdir(parents=True, exist_ok=True)
    exclude = config.serving.exclude
    barred = past.filter(pl.col(columns.CLICKED) if exclude == "clicked" else pl.lit(exclude == "shown"))
    wanted = held.filter(columns.CLICKED).select(PAIR).unique(maintain_order=True).join(barred, on=PAIR, how="anti")
    wanted.write_csv(out / "truth/top.csv")
    wanted.select(columns.USER).unique(maintain_order=True).write_csv(out / "ask_users.csv")
    if config.events.label:
        context = list(config.events.context)
        if not config.events.request:
            held = held.with_columns(pl.concat_str(columns.USER, *context, separator="-").alias(columns.REQUEST))
        slates = held.unique([columns.REQUEST, columns.ITEM], maintain_order=True).sample(
            fraction=1, shuffle=True, seed=0
        )
        slates.select(columns.REQUEST, columns.ITEM, pl.col(columns.CLICKED).cast(int)).write_csv(
            out / "truth/slates.csv"
        )
        slates.select(columns.REQUEST, *PAIR, *context).write_csv(out / "ask_slates.csv")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--hold", type=float, default=0.2, help="the share of the clicks to hold out")
    parser.add_argument("--last-event", action="store_true", help="hold out each user's last event instead")
    parser.add_argument("--thin", type=float, default=1.0, help="the share of the events to keep")
    parser.add_argument("--users", type=float, default=1.0, help="the share of the users to keep")
    parser.add_argument("--no-features", action="store_true")
    args = parser.parse_args()

    config, rng = load_config(args.task / "recfunnel.toml"), np.random.default_rng(0)
    events = load_dataset(config, args.task).events.rename(lambda name: name.removeprefix(columns.context("")))
    users = events[columns.USER].unique(maintain_order=True)
    kept_users = users.filter(rng.random(len(users)) < args.users).implode()
    events = events.filter(rng.random(len(events)) < args.thin).filter(pl.col(columns.USER).is_in(kept_users))
    past, held = split(events, args.last_event, args.hold)

    write_questions(args.out, config, past, held)
    past.cast({columns.CLICKED: pl.Int8}).write_csv(args.out / "events.csv")
    text = (args.task / "recfunnel.toml").read_text()
    (args.out / "recfunnel.toml").write_text(
        re.sub(r"\[(users|items)]\n(.+\n)+", "", text) if args.no_features else text
    )
    for table in filter(None, [config.users, config.items]):
        shutil.copy(args.task / table.path, args.out)


if __name__ == "__main__":
    main()
