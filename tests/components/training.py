"""Training without the flow, and small logs to train on."""

import polars as pl

from recfunnel.components import steps
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config

BARE = Config.model_validate({"events": {"path": "events.csv"}})


def with_settings(config, **sections):
    settings = config.model_dump()
    return Config.model_validate(settings | {name: (settings[name] or {}) | given for name, given in sections.items()})


def events_of(rows, *extra):
    """Rows are (user, item, time, clicked, *extra), in time order."""
    table = pl.DataFrame(rows, schema=[USER, ITEM, TIME, CLICKED, *extra], orient="row", infer_schema_length=None)
    return table.cast({USER: pl.String, ITEM: pl.String, TIME: pl.Float64, CLICKED: pl.Boolean})


def train(dataset, config, folder, report=lambda *_: None):
    job = steps.Job(folder, config, report)
    dataset.save(job.dataset_folder)
    *_, bundle_folder = (step(job) for step in steps.IN_ORDER)
    return bundle_folder
