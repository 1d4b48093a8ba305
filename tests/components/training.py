"""Training without the flow, and small logs to train on."""

import polars as pl

from recfunnel.components import steps
from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config

BARE = Config.model_validate({"events": {"path": "events.csv"}})


def with_settings(config, **sections):
    settings = config.model_dump()
    return Config.model_validate(
        settings | {name: (settings[name] or {}) | given for name, given in sections.items()}
    )


def events_of(rows, *extra):
    """Rows are (user, item, time, clicked, *extra), in time order."""
    table = pl.DataFrame(
        rows, schema=[USER, ITEM, TIME, CLICKED, *extra], orient="row", infer_schema_length=None
    )
    return table.cast({USER: pl.String, ITEM: pl.String, TIME: pl.Float64, CLICKED: pl.Boolean})


def train(dataset, config, folder, report=lambda *_: None):
    job = steps.Job(folder, config, report)
    dataset.save(job.dataset_folder)
    steps.build_features(job)
    steps.draw_samples(job)
    steps.train_recall(job)
    steps.train_teacher(job)
    steps.distil_student(job)
    steps.mine_negatives(job)
    steps.evaluate(job)
    steps.refit(job)
    return steps.write_bundle(job)
