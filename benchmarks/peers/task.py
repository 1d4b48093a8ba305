"""A benchmark task as a peer sees it. Peers run in environments with pandas and without recfunnel."""

import argparse
import json
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from benchmarks.peers.laps import Lap

USER, ITEM, REQUEST, TIME = "user_id", "item_id", "request_id", "timestamp"
_BUCKETS = 16


class Task:
    def __init__(self, folder: Path, out: Path) -> None:
        self._folder, self._out = folder, out
        config = tomllib.loads((folder / "recfunnel.toml").read_text())
        source = config["events"]
        events = self.read(source["path"]).astype({TIME: float}).sort_values(TIME, kind="stable")
        self.events = events.assign(clicked=events[source["label"]] == "1" if "label" in source else True)
        self.context = source.get("context", [])
        self.exclude = config.get("serving", {}).get("exclude", "clicked")
        self._tables = {
            key: (config[name], self.read(config[name]["path"]).set_index(key))
            for key, name in ((USER, "users"), (ITEM, "items"))
            if name in config
        }

    def read(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self._folder / name, dtype=str, keep_default_na=False, na_values=[""])

    def ids(self, key: str, *more: pd.Series) -> pd.Index:
        """All users or items: those of the log, of their table and of `more`."""
        listed = [self._tables[key][1].index.to_series()] if key in self._tables else []
        return pd.Index(pd.concat([self.events[key], *listed, *more]).unique())

    def features(self, key: str) -> dict[str, pd.Series]:
        """The config's columns, as tokens by id. Numbers are bucketed, and a list repeats its id."""
        if key not in self._tables:
            return {}
        source, table = self._tables[key]
        tokens = {name: table[name] for name in source.get("categorical", [])}
        for name in source.get("numeric", []):
            tokens[name] = pd.qcut(table[name].astype(float), _BUCKETS, labels=False, duplicates="drop")
        for name in source.get("lists", []):
            tokens[name] = table[name].str.split("|").explode()
        return {name: values.dropna() for name, values in tokens.items()}

    def hand_in(self, answers: pd.DataFrame, epochs: float, preparing: float, training: float) -> Lap:
        path = self._out / f"peer-{epochs:g}.csv"
        answers.to_csv(path, index=False)
        return Lap(epochs, preparing, training, str(path))


def enter(peer: Callable[[Task, argparse.Namespace], Iterator[Lap]]) -> None:
    """Run a peer as a program that leaves its answers and `laps.json` in OUT."""
    parser = argparse.ArgumentParser()
    parser.add_argument("task", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    laps = [asdict(lap) for lap in peer(Task(args.task, args.out), args)]
    (args.out / "laps.json").write_text(json.dumps(laps))
