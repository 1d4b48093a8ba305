"""What the benchmarks share: training without the flow, scoring, and printing tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recfunnel.components import steps
from recfunnel.components.config import Config
from recfunnel.components.data.dataset import Dataset


def with_settings(config: Config, changes: Mapping[str, Mapping[str, Any]]) -> Config:
    settings = config.model_dump()
    return Config.model_validate(settings | {name: settings[name] | dict(new) for name, new in changes.items()})


def train(dataset: Dataset, config: Config, folder: Path) -> Path:
    job = steps.Job(folder, config, report=lambda *_: None)
    dataset.save(job.dataset_folder)
    for step in steps.IN_ORDER[:-1]:
        step(job)
    return steps.write_bundle(job)


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """As Markdown, with every column that any row has."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([str(row.get(name, "")) for name in names] for row in rows)]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
